import { type Change, pageFrom, type Voter } from '../quorum/features.js';
import type { Entry, Snapshot, StoreWrite } from './stored.js';

/** The Raft log in memory, and what of it has yet to be written. */
export class Log {
  #snapshot: Snapshot;
  #entries: Entry[];
  #voters: readonly Voter[] = [];
  #votersIndex = 0;
  #unwrittenFrom: number | undefined;
  #isSnapshotUnwritten = false;

  constructor(snapshot: Snapshot, entries: readonly Entry[]) {
    this.#snapshot = snapshot;
    this.#entries = [...entries];
    this.#findVoters();
  }

  get snapshot(): Snapshot {
    return this.#snapshot;
  }

  get lastIndex(): number {
    return this.#snapshot.index + this.#entries.length;
  }

  get lastTerm(): number {
    return (this.#entries.at(-1) ?? this.#snapshot).term;
  }

  /** The latest in the log: a change of voters counts from when it is appended, committed or not. */
  get voters(): readonly Voter[] {
    return this.#voters;
  }

  get votersIndex(): number {
    return this.#votersIndex;
  }

  get isUnwritten(): boolean {
    return this.#unwrittenFrom !== undefined || this.#isSnapshotUnwritten;
  }

  at(index: number): Entry | undefined {
    return this.#entries[index - this.#snapshot.index - 1];
  }

  /** Nothing for an index past the end, or inside the snapshot. */
  termAt(index: number): number | undefined {
    return index === this.#snapshot.index ? this.#snapshot.term : this.at(index)?.term;
  }

  /** Every change that it holds, committed or not. */
  changes(): Change[] {
    return [...this.#snapshot.changes, ...this.#entries.map(({ change }) => change)];
  }

  pageFrom(index: number): Entry[] {
    return pageFrom(this.#entries, index - this.#snapshot.index - 1);
  }

  /** Puts an entry at `index`, dropping any that were there or later. */
  put(index: number, entry: Entry): void {
    this.#entries.length = index - this.#snapshot.index - 1;
    this.#entries.push(entry);
    this.#unwrittenFrom = Math.min(this.#unwrittenFrom ?? index, index);
    if (entry.change.type === 'voters' || index <= this.#votersIndex) this.#findVoters();
  }

  /** Keeps the entries after the snapshot if they follow from it. */
  install(snapshot: Snapshot): void {
    const follows = snapshot.index > 0 && this.termAt(snapshot.index) === snapshot.term;
    this.#entries = follows ? this.#entries.slice(snapshot.index - this.#snapshot.index) : [];
    this.#snapshot = snapshot;
    this.#isSnapshotUnwritten = true;
    this.#findVoters();
  }

  /** The next write is to hold all of it. */
  markUnwritten(): void {
    this.#unwrittenFrom = 0;
    this.#isSnapshotUnwritten = true;
  }

  takeWrite(): Omit<StoreWrite, 'hard'> {
    const start = this.#snapshot.index + 1;
    const firstIndex = Math.max(start, Math.min(this.#unwrittenFrom ?? Number.POSITIVE_INFINITY, this.lastIndex + 1));
    const snapshot = this.#isSnapshotUnwritten ? this.#snapshot : undefined;
    this.#unwrittenFrom = undefined;
    this.#isSnapshotUnwritten = false;
    return { snapshot, firstIndex, entries: this.#entries.slice(firstIndex - start) };
  }

  #findVoters(): void {
    const offset = this.#entries.findLastIndex(({ change }) => change.type === 'voters');
    const change: Change | undefined =
      this.#entries[offset]?.change ?? this.#snapshot.changes.find(({ type }) => type === 'voters');
    this.#voters = change?.type === 'voters' ? change.voters : [];
    this.#votersIndex = this.#snapshot.index + 1 + offset;
  }
}
