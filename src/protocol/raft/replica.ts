// Whatever vouches for the term, a vote or an entry waits in `whenDurable` for the write that holds it. So nothing that
// a voter has said can be lost with its power, and a failed write delays those answers but never lets them out.

import { drawId } from '../core/random.js';
import type { RaftHost } from './host.js';
import { Log } from './log.js';
import type { RaftMessage, RaftPayload } from './messages.js';
import {
  BLANK,
  type Configuration,
  type Entry,
  type HardState,
  isCommand,
  isConfiguration,
  type Lineage,
  NO_CONFIGURATION,
  NO_SNAPSHOT,
  type Snapshot,
  type Stored,
  type Voter,
} from './stored.js';

/** Answers that wait for a stalled disk. Past this they are dropped, as a network might drop them. */
const MAX_WAITING = 4096;
const WRITE_RETRY_MS = 1000;

/** Who sent a message, and the way back. */
export interface Sender<Command> extends Voter {
  readonly reply?: (message: RaftMessage<Command>) => void;
}

/** What a voter has in every role: its durable state, its log, and the state machine that it feeds. */
export class Replica<Command> {
  readonly log: Log<Command>;
  #hard: HardState;
  #committedConfiguration = NO_CONFIGURATION;
  #commitIndex = 0;
  #isHardUnwritten = false;
  /** What waits for the write that is under way. */
  #writing: (() => void)[] | undefined;
  #waiting: (() => void)[] = [];
  #storageProblem: string | undefined;

  constructor(
    private readonly host: RaftHost<Command>,
    stored: Stored<Command> | undefined,
  ) {
    const blank = { generation: 0, group: BLANK, term: 0, votedFor: '', promiseMs: 0, isSuperseded: false, commit: 0 };
    this.#hard = stored?.hard ?? { ...blank, store: drawId(host.runtime.random) };
    this.log = new Log(stored?.snapshot ?? NO_SNAPSHOT, stored?.entries ?? []);
    this.#applySnapshot();
    this.commitTo(this.#hard.commit);
    if (stored) this.log.markUnwritten();
    if (stored?.isRolledBack) this.disown();
  }

  get hard(): HardState {
    return this.#hard;
  }

  get committedConfiguration(): Configuration {
    return this.#committedConfiguration;
  }

  /** Everything committed is applied at once, so this is also the paper's lastApplied. */
  get commitIndex(): number {
    return this.#commitIndex;
  }

  get storageProblem(): string | undefined {
    return this.#storageProblem;
  }

  get isVoter(): boolean {
    return !this.#hard.isSuperseded && this.log.voters.some((voter) => this.isSelf(voter));
  }

  isSelf({ id, store }: Voter): boolean {
    return id === this.host.runtime.self.id && store === this.#hard.store;
  }

  /** The highest value that a majority of the voters have reached. */
  majorityValue(measure: (voter: Voter) => number, voters = this.log.voters): number {
    const values = voters.map(measure);
    let highest = -Infinity;
    // There are nine at most, and counting is cheaper than sorting.
    for (const value of values) {
      let reached = 0;
      for (const other of values) if (other >= value) reached++;
      if (2 * reached > values.length) highest = Math.max(highest, value);
    }
    return highest;
  }

  update(change: Partial<HardState>): void {
    this.#hard = { ...this.#hard, ...change };
    this.#isHardUnwritten = true;
  }

  /** A store that has gone back on its word must not count as the voter that gave it. Under a new id, no log names it. */
  disown(): void {
    this.update({ store: drawId(this.host.runtime.random), isDisowned: true });
  }

  /** Drops this store's history, and begins another. */
  reset({ generation, group }: Lineage, snapshot: Snapshot<Command>): void {
    this.update({ generation, group, term: snapshot.term, votedFor: '', isSuperseded: false, isDisowned: false });
    this.log.install(NO_SNAPSHOT);
    this.restore(snapshot);
  }

  restore(snapshot: Snapshot<Command>): void {
    this.log.install(snapshot);
    this.#applySnapshot();
  }

  commitTo(index: number): void {
    while (this.#commitIndex < Math.min(index, this.log.lastIndex)) {
      const { change } = this.log.at(++this.#commitIndex) as Entry<Command>;
      if (isConfiguration(change)) this.#committedConfiguration = change;
      else if (isCommand(change)) this.host.stateMachine.apply(change);
    }
  }

  /** The commit index is otherwise written only along with something else. */
  persistCommitIndex(): void {
    if (this.#commitIndex > this.#hard.commit && this.#hard.group !== BLANK) this.update({});
  }

  send(to: Sender<Command>, payload: RaftPayload<Command>, term = this.#hard.term): void {
    const { generation, group, store } = this.#hard;
    const message = { type: 'raft', generation, group, fromStore: store, toStore: to.store, term, payload } as const;
    if (to.reply) to.reply(message);
    else this.host.send(to.id, message);
  }

  /** Sends, in the term that it is now, once all that the message vouches for is on disk. */
  sendWhenDurable(to: Sender<Command>, payload: RaftPayload<Command>): void {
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
    this.#hard = { ...this.#hard, commit: this.#commitIndex };
    this.#isHardUnwritten = false;
    this.#writing = this.#waiting;
    this.#waiting = [];
    this.host.persist({ hard: this.#hard, ...this.log.takeWrite() });
  }

  stored(): void {
    const waiting = this.#writing ?? [];
    this.#writing = undefined;
    this.#storageProblem = undefined;
    for (const action of waiting) action();
  }

  storeFailed(problem: string): void {
    const { runtime } = this.host;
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
    const term = this.log.termAt(this.#commitIndex);
    // A snapshot costs as much as it holds, so a large one is made less often.
    const { compactAfterEntries } = this.host.settings;
    const limit = Math.max(compactAfterEntries, this.log.snapshot.changes.length) * (isLogNeeded ? 10 : 1);
    if (term === undefined || this.#commitIndex - this.log.snapshot.index < limit) return;
    const changes = [this.#committedConfiguration, ...this.host.stateMachine.snapshot()];
    this.log.install({ index: this.#commitIndex, term, changes });
  }

  #applySnapshot(): void {
    const { index, changes } = this.log.snapshot;
    this.#committedConfiguration = changes.find(isConfiguration) ?? NO_CONFIGURATION;
    this.host.stateMachine.restore(changes.filter(isCommand));
    this.#commitIndex = index;
  }
}
