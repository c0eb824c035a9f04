// The leader's lease (thesis §6.4.1). Each answer to AppendEntries promises to vote for nobody for an election timeout,
// and a voter that restarts waits that long too. A winner needs a majority, which includes a voter that has promised.
// So nobody is sole leader until a majority's promises have run out (election.ts). The leader counts each from when it
// sent the message, which is before the promise began, and takes off what the two clocks may drift. Its lease therefore
// ends first. It gives the lease up before a transfer, since the successor's election does not wait.

import type { Timer } from '../core/timers.js';
import { BEATS_PER_TIMEOUT, type RaftHost } from './host.js';
import type { AppendEntriesResponse } from './messages.js';
import { Progress } from './progress.js';
import type { Replica } from './replica.js';
import { type Change, type HardState, isConfiguration, type Voter } from './stored.js';

/** When the commit index has stood still for this long, the spare followers are asked too. */
const HEDGE_MS = 5;

/** One term as leader: it replicates, commits, and lasts only as long as a majority's promises. */
export class Leadership<Command> {
  readonly #followers = new Map<string, Progress<Command>>();
  readonly #proposals = new Map<number, () => void>();
  readonly #firstIndex: number;
  /** A newcomer that is sent the log, and does not count yet. */
  #learner: Voter | undefined;
  /** The followers, those with the most entries first. */
  #ranked: Progress<Command>[] = [];
  /** By a majority. */
  #promisedUntilMs = -Infinity;
  #durableIndex = 0;
  #isFlushing = false;
  #transfer: { readonly to: Progress<Command>; isTold: boolean } | undefined;
  #isOver = false;
  #isCommitOverdue = false;
  #hedgeTimer: Timer | undefined;
  #heartbeatTimer: Timer | undefined;
  #quorumTimer: Timer | undefined;

  constructor(
    private readonly host: RaftHost<Command>,
    private readonly replica: Replica<Command>,
    /** Until then an earlier leader may believe in its lease, and this one must not change the voters or hand over. */
    readonly soleFromMs: number,
    private readonly stepDown: (campaignAgain: boolean) => void,
  ) {
    this.#followVoters();
    // §8: this is how it learns which entries of earlier terms are committed.
    this.#firstIndex = this.propose({ type: 'noop' });
    this.#heartbeatTimer = host.runtime.afterAbout(host.settings.heartbeatMs, () => this.#heartbeat());
    this.#quorumTimer = host.runtime.after(host.settings.electionTimeoutMs, () => this.#checkQuorum());
  }

  /** No later leader is sole before this. A transfer gives it up for the rest of the term. */
  get leaseUntilMs(): number {
    return this.#isOver || this.#transfer ? -Infinity : this.#promisedUntilMs;
  }

  /** It holds the lease, and its state machine has all that earlier leaders decided. */
  get isServing(): boolean {
    return this.host.runtime.nowMs < this.leaseUntilMs && this.replica.commitIndex >= this.#firstIndex;
  }

  /** It serves, and no earlier leader does. */
  get isSole(): boolean {
    return this.isServing && this.host.runtime.nowMs >= this.soleFromMs;
  }

  get position(): HardState {
    return this.replica.hard;
  }

  get lastIndex(): number {
    return this.replica.log.lastIndex;
  }

  get commitIndex(): number {
    return this.replica.commitIndex;
  }

  isStoredByAll(index: number): boolean {
    return this.#ranked.every(({ matchIndex }) => matchIndex >= index);
  }

  get followers(): readonly Progress<Command>[] {
    return this.#ranked;
  }

  follower(id: string): Progress<Command> | undefined {
    return this.#followers.get(id);
  }

  /** Returns the entry's index. `onApplied` is never called if this leadership ends first. */
  propose(change: Change<Command>, onApplied?: () => void): number {
    const { log, hard } = this.replica;
    log.put(log.lastIndex + 1, { term: hard.term, change });
    if (onApplied) this.#proposals.set(log.lastIndex, onApplied);
    if (isConfiguration(change)) this.#followVoters();
    return log.lastIndex;
  }

  /** The voters that keep a command of this level from being proposed. One that is silent is taken at its last word. */
  votersBelow(level: number): string[] {
    const { voters, featureLevel } = this.replica.log.configuration;
    return voters.filter((voter) => (this.#levelOf(voter) ?? featureLevel) < level).map(({ id }) => id);
  }

  /**
   * The level goes into the log, so that a later leader need not hear from every voter again. The voters stay as they
   * are, so this need not wait for another change to commit.
   */
  raiseFeatureLevel(): void {
    const { configuration } = this.replica.log;
    if (configuration.featureLevel >= this.host.settings.featureLevel) return;
    const featureLevel = Math.min(...configuration.voters.map((voter) => this.#levelOf(voter) ?? 0));
    if (featureLevel > configuration.featureLevel) this.propose({ ...configuration, featureLevel });
  }

  setLearner(learner: Voter | undefined): void {
    this.#learner = learner;
    this.#followVoters();
  }

  transferTo(to: Progress<Command>): void {
    const { runtime, settings } = this.host;
    this.#transfer = { to, isTold: false };
    this.#quorumTimer?.cancel();
    this.#quorumTimer = runtime.afterAbout(settings.electionTimeoutMs / 2, () => this.stepDown(true));
  }

  onResponse(response: AppendEntriesResponse, from: Voter): void {
    const follower = this.#followers.get(from.id);
    if (follower?.voter.store !== from.store) return;
    follower.onResponse(response);
    this.#review();
    this.#advanceCommit();
  }

  onStoreLost({ id, store }: Voter): void {
    const follower = this.#followers.get(id);
    if (follower?.voter.store === store) follower.isLost = true;
  }

  /** Called at the end of a step, so that its proposals share one append and one flush. */
  settle(): void {
    const replica = this.replica;
    const { lastIndex } = replica.log;
    if (lastIndex > this.#durableIndex && !this.#isFlushing) {
      const flushed = (): void => {
        this.#isFlushing = false;
        this.#durableIndex = lastIndex;
        this.#advanceCommit();
      };
      this.#isFlushing = true;
      replica.whenDurable(flushed, false);
    }
    if (lastIndex > replica.commitIndex)
      this.#hedgeTimer ??= this.host.runtime.after(HEDGE_MS, () => {
        this.#isCommitOverdue = true;
      });
    // A commit needs only this many of them, so the rest can be spared most of the writes.
    let needed = this.#transfer || this.#isCommitOverdue ? Infinity : replica.log.voters.length >> 1;
    for (const follower of this.#ranked) {
      if (follower.voter === this.#learner || needed-- > 0) follower.sendPending();
      else follower.sendSpare();
    }
    if (this.#transfer?.isTold === false && this.#transfer.to.matchIndex === lastIndex) {
      this.#transfer.isTold = true;
      replica.send(this.#transfer.to.voter, { type: 'timeoutNow' });
    }
  }

  end(): void {
    this.#isOver = true;
    this.#heartbeatTimer?.cancel();
    this.#quorumTimer?.cancel();
  }

  #review(): void {
    this.#promisedUntilMs = this.#majorityValue(Infinity, (follower) => follower.promisedUntilMs);
    if (this.#ranked.some(({ matchIndex }, rank) => matchIndex > (this.#ranked[rank - 1]?.matchIndex ?? Infinity)))
      this.#ranked = this.#ranked.toSorted((a, b) => b.matchIndex - a.matchIndex);
  }

  #levelOf(voter: Voter): number | undefined {
    return this.replica.isSelf(voter) ? this.host.settings.featureLevel : this.#followers.get(voter.id)?.featureLevel;
  }

  #majorityValue(own: number, measure: (follower: Progress<Command>) => number): number {
    const replica = this.replica;
    return replica.majorityValue((voter) =>
      replica.isSelf(voter) ? own : measure(this.#followers.get(voter.id) as Progress<Command>),
    );
  }

  #advanceCommit(): void {
    const replica = this.replica;
    // A flush may end long after this term has, when the log names other voters.
    if (this.#isOver) return;
    const index = this.#majorityValue(this.#durableIndex, ({ matchIndex }) => matchIndex);
    // §5.4.2 and Figure 8: an entry of an earlier term can be overwritten even when a majority holds it.
    if (index < this.#firstIndex || index <= replica.commitIndex) return;
    this.#hedgeTimer?.cancel();
    this.#hedgeTimer = undefined;
    this.#isCommitOverdue = false;
    while (replica.commitIndex < index) {
      replica.commitTo(replica.commitIndex + 1);
      const onApplied = this.#proposals.get(replica.commitIndex);
      this.#proposals.delete(replica.commitIndex);
      onApplied?.();
    }
  }

  #heartbeat(): void {
    const { runtime, settings } = this.host;
    const { electionTimeoutMs, heartbeatMs } = settings;
    this.#heartbeatTimer = runtime.afterAbout(heartbeatMs, () => this.#heartbeat());
    for (const follower of this.#followers.values()) follower.heartbeat();
    const roundTripMs = -this.#majorityValue(0, (follower) => -(follower.roundTripMs ?? 0));
    if (electionTimeoutMs >= BEATS_PER_TIMEOUT * roundTripMs) return;
    const advisedMs = Math.ceil((2 * BEATS_PER_TIMEOUT * roundTripMs) / 100) * 100;
    const problem = `A majority takes ${Math.round(roundTripMs)} ms to answer, over a fifth of the election timeout.`;
    runtime.warn(
      'TIMEOUT_TOO_TIGHT',
      `${problem} Set "quorum.electionTimeoutMs" to ${advisedMs} or more on every node.`,
    );
  }

  #checkQuorum(): void {
    const { runtime, settings } = this.host;
    const untilMs = Math.min(this.#promisedUntilMs, runtime.nowMs + settings.electionTimeoutMs);
    if (untilMs > runtime.nowMs) this.#quorumTimer = runtime.timers.at(untilMs, () => this.#checkQuorum());
    else this.stepDown(false);
  }

  #followVoters(): void {
    const replica = this.replica;
    const wanted = replica.log.voters.concat(this.#learner ?? []).filter((voter) => !replica.isSelf(voter));
    for (const [id, { voter }] of this.#followers) {
      if (!wanted.some((other) => other.id === id && other.store === voter.store)) this.#followers.delete(id);
    }
    for (const voter of wanted) {
      if (!this.#followers.has(voter.id)) this.#followers.set(voter.id, new Progress(this.host, replica, voter));
    }
    this.#ranked = [...this.#followers.values()];
    this.#review();
  }
}
