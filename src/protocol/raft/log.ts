import { pageFrom } from '../core/paging.js';
import {
  type Change,
  type Configuration,
  type Entry,
  isConfiguration,
  NO_CONFIGURATION,
  type Snapshot,
  type StoreWrite,
  type Voter,
} from './stored.js';

/** A store keeps each write since the last whole one, and votes alone would never bring a snapshot. */
const MAX_PARTIAL_WRITES = 20_000;

/** The Raft log in memory, and what of it has yet to be written. */
export class Log<Command> {
  #snapshot: Snapshot<Command>;
  #entries: Entry<Command>[];
  #configuration = NO_CONFIGURATION;
  #configurationIndex = 0;
  #unwrittenFrom: number | undefined;
  /** Since the last whole one. */
  #writes = Infinity;

  constructor(snapshot: Snapshot<Command>, entries: readonly Entry<Command>[]) {
    this.#snapshot = snapshot;
    this.#entries = [...entries];
    this.#findConfiguration();
  }

  get snapshot(): Snapshot<Command> {
    return this.#snapshot;
  }

  get lastIndex(): number {
    return this.#snapshot.index + this.#entries.length;
  }

  get lastTerm(): number {
    return (this.#entries.at(-1) ?? this.#snapshot).term;
  }

  /** The latest in the log: a change of voters counts from when it is appended, committed or not (§6). */
  get configuration(): Configuration {
    return this.#configuration;
  }

  get voters(): readonly Voter[] {
    return this.#configuration.voters;
  }

  get configurationIndex(): number {
    return this.#configurationIndex;
  }

  get isUnwritten(): boolean {
    return this.#unwrittenFrom !== undefined;
  }

  at(index: number): Entry<Command> | undefined {
    return this.#entries[index - this.#snapshot.index - 1];
  }

  /** Nothing for an index past the end, or inside the snapshot. */
  termAt(index: number): number | undefined {
    return index === this.#snapshot.index ? this.#snapshot.term : this.at(index)?.term;
  }

  /** Every change that it holds, committed or not. */
  changes(): Change<Command>[] {
    return [...this.#snapshot.changes, ...this.#entries.map(({ change }) => change)];
  }

  pageFrom(index: number): Entry<Command>[] {
    return pageFrom(this.#entries, index - this.#snapshot.index - 1);
  }

  /** Puts an entry at `index`, dropping any that were there or later. */
  put(index: number, entry: Entry<Command>): void {
    this.#entries.length = index - this.#snapshot.index - 1;
    this.#entries.push(entry);
    this.#unwrittenFrom = Math.min(this.#unwrittenFrom ?? index, index);
    if (isConfiguration(entry.change) || index <= this.#configurationIndex) this.#findConfiguration();
  }

  /** Keeps the entries after the snapshot if they follow from it. */
  install(snapshot: Snapshot<Command>): void {
    const follows = snapshot.index > 0 && this.termAt(snapshot.index) === snapshot.term;
    this.#entries = follows ? this.#entries.slice(snapshot.index - this.#snapshot.index) : [];
    this.#snapshot = snapshot;
    this.markUnwritten();
    this.#findConfiguration();
  }

  /** The next write is to hold all of it. */
  markUnwritten(): void {
    this.#unwrittenFrom = 0;
  }

  takeWrite(): Omit<StoreWrite<Command>, 'hard'> {
    const start = this.#snapshot.index + 1;
    const isWhole = this.#unwrittenFrom === 0 || ++this.#writes > MAX_PARTIAL_WRITES;
    const firstIndex = isWhole ? start : (this.#unwrittenFrom ?? this.lastIndex + 1);
    if (isWhole) this.#writes = 0;
    this.#unwrittenFrom = undefined;
    return {
      snapshot: isWhole ? this.#snapshot : undefined,
      firstIndex,
      entries: this.#entries.slice(firstIndex - start),
    };
  }

  #findConfiguration(): void {
    const offset = this.#entries.findLastIndex(({ change }) => isConfiguration(change));
    const change = this.#entries[offset]?.change ?? this.#snapshot.changes.find(isConfiguration);
    this.#configuration = change && isConfiguration(change) ? change : NO_CONFIGURATION;
    this.#configurationIndex = this.#snapshot.index + 1 + offset;
  }
}
