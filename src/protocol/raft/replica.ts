import { type Route, streamTo } from '../core/network.js';
import { drawId } from '../core/random.js';
import type { Context } from '../quorum/context.js';
import { Ledger, type Voter } from '../quorum/features.js';
import { Log } from './log.js';
import type { RaftPayload } from './messages.js';
import { BLANK, type HardState, type Lineage, NO_SNAPSHOT, type Snapshot, type Stored } from './stored.js';

/** Answers that wait for a stalled disk. Past this they are dropped, as a network might drop them. */
const MAX_WAITING = 4096;
const WRITE_RETRY_MS = 1000;

/** Who sent a message, and the way back. */
export interface Sender extends Voter {
  readonly route?: Route;
}

/** What a voter has in every role: its durable state, its log, and the ledger that the committed part makes. */
export class Replica {
  readonly log: Log;
  readonly #context: Context;
  #hard: HardState;
  #ledger: Ledger;
  #commit: number;
  #isHardUnwritten = false;
  /** What waits for the write that is under way. */
  #writing: (() => void)[] | undefined;
  #waiting: (() => void)[] = [];
  #storageProblem: string | undefined;

  constructor(context: Context, stored: Stored | undefined) {
    const blank = { generation: 0, group: BLANK, term: 0, votedFor: '', promiseMs: 0, isSuperseded: false, commit: 0 };
    this.#context = context;
    this.#hard = stored?.hard ?? { ...blank, store: drawId(context.runtime.random) };
    this.log = new Log(stored?.snapshot ?? NO_SNAPSHOT, stored?.entries ?? []);
    this.#ledger = new Ledger(this.log.snapshot.changes);
    this.#commit = this.log.snapshot.index;
    this.commitTo(this.#hard.commit);
    if (stored) this.log.markUnwritten();
    if (stored?.isRolledBack) this.disown();
  }

  get hard(): HardState {
    return this.#hard;
  }

  get ledger(): Ledger {
    return this.#ledger;
  }

  /** Everything committed is applied at once, so this is also the last applied index. */
  get commit(): number {
    return this.#commit;
  }

  get storageProblem(): string | undefined {
    return this.#storageProblem;
  }

  get isVoter(): boolean {
    return !this.#hard.isSuperseded && this.log.voters.some((voter) => this.isSelf(voter));
  }

  isSelf({ id, store }: Voter): boolean {
    return id === this.#context.runtime.self.id && store === this.#hard.store;
  }

  /** The highest value that a majority of the voters have reached. */
  majorityValue(measure: (voter: Voter) => number, voters = this.log.voters): number {
    return voters.map(measure).sort((a, b) => b - a)[voters.length >> 1] ?? Number.NEGATIVE_INFINITY;
  }

  update(change: Partial<HardState>): void {
    this.#hard = { ...this.#hard, ...change };
    this.#isHardUnwritten = true;
  }

  /** A store that has gone back on its word must not count as the voter that gave it. Under a new id, no log names it. */
  disown(): void {
    this.update({ store: drawId(this.#context.runtime.random), isDisowned: true });
  }

  /** Drops this store's history, and begins another. */
  reset({ generation, group }: Lineage, snapshot: Snapshot): void {
    this.update({ generation, group, term: snapshot.term, votedFor: '', isSuperseded: false, isDisowned: false });
    this.log.install(NO_SNAPSHOT);
    this.restore(snapshot);
  }

  restore(snapshot: Snapshot): void {
    this.log.install(snapshot);
    this.#ledger = new Ledger(snapshot.changes);
    this.#commit = snapshot.index;
  }

  commitTo(index: number): void {
    for (
      let entry = this.log.at(this.#commit + 1);
      entry && this.#commit < index;
      entry = this.log.at(this.#commit + 1)
    ) {
      this.#ledger.apply(entry.change);
      this.#commit++;
      if (entry.change.type === 'roster' && this.#commit > this.#hard.commit) this.update({});
    }
  }

  send(to: Sender, payload: RaftPayload, term = this.#hard.term): void {
    const { runtime, view } = this.#context;
    const { generation, group, store } = this.#hard;
    const addr = view.addrOf(to.id);
    const route = to.route ?? (addr && streamTo(addr));
    if (route)
      runtime.send(route, to.id, {
        type: 'raft',
        generation,
        group,
        fromStore: store,
        toStore: to.store,
        term,
        payload,
      });
  }

  /** Sends, in the term that it is now, once all that the message vouches for is on disk. */
  sendWhenDurable(to: Sender, payload: RaftPayload): void {
    const { term, group, store } = this.#hard;
    this.whenDurable(() => group === this.#hard.group && store === this.#hard.store && this.send(to, payload, term));
  }

  whenDurable(action: () => void, mayDrop = true): void {
    const queue = this.#isHardUnwritten || this.log.isUnwritten ? this.#waiting : this.#writing;
    if (!queue) action();
    else if (!mayDrop || queue.length < MAX_WAITING) queue.push(action);
  }

  /** One write is under way at a time, and all that piles up behind it shares the next flush. */
  flush(): void {
    if (this.#writing) return;
    if (!this.#isHardUnwritten && !this.log.isUnwritten) return;
    this.#hard = { ...this.#hard, commit: this.#commit };
    this.#isHardUnwritten = false;
    this.#writing = this.#waiting;
    this.#waiting = [];
    this.#context.runtime.perform({ type: 'store', write: { hard: this.#hard, ...this.log.takeWrite() } });
  }

  stored(): void {
    const waiting = this.#writing ?? [];
    this.#writing = undefined;
    this.#storageProblem = undefined;
    for (const action of waiting) action();
  }

  storeFailed(problem: string): void {
    const { runtime } = this.#context;
    this.#storageProblem = `This voter acknowledges nothing until it can write again. ${problem}`;
    runtime.warn('STORAGE_FAILED', this.#storageProblem);
    // Nothing is known of what a failed write left behind, so the next one starts from scratch.
    runtime.afterAbout(WRITE_RETRY_MS, () => {
      this.#waiting = [...(this.#writing ?? []), ...this.#waiting];
      this.#writing = undefined;
      this.log.markUnwritten();
    });
  }

  /** It is put off, within bounds, while a follower needs the log: each new snapshot would make it start again. */
  compact(isLogNeeded: boolean): void {
    const term = this.log.termAt(this.#commit);
    const limit = this.#context.settings.compactAfterEntries * (isLogNeeded ? 10 : 1);
    if (term === undefined || this.#commit - this.log.snapshot.index < limit) return;
    this.log.install({ index: this.#commit, term, changes: this.#ledger.toChanges() });
  }
}
