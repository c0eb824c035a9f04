import type { Timer } from '../core/timers.js';
import type { Context } from '../quorum/context.js';
import type { Change, Voter } from '../quorum/features.js';
import { BEATS_PER_TIMEOUT } from '../quorum/settings.js';
import type { AppendEntriesResponse } from './messages.js';
import { Progress } from './progress.js';
import type { Replica } from './replica.js';

/** One term as leader: it replicates, commits, and lasts only as long as a majority's promises. */
export class Leadership {
  readonly #context: Context;
  readonly #replica: Replica;
  readonly #stepDown: (campaignAgain: boolean) => void;
  readonly #followers = new Map<string, Progress>();
  readonly #proposals = new Map<number, () => void>();
  readonly #firstIndex: number;
  /** A newcomer that is sent the log, and does not count yet. */
  #learner: Voter | undefined;
  #durableIndex = 0;
  #isFlushing = false;
  #transfer: { readonly to: Progress; isTold: boolean } | undefined;
  #isOver = false;
  #heartbeatTimer: Timer | undefined;
  #quorumTimer: Timer | undefined;

  constructor(context: Context, replica: Replica, stepDown: (campaignAgain: boolean) => void) {
    this.#context = context;
    this.#replica = replica;
    this.#stepDown = stepDown;
    this.#followVoters();
    // Entries of earlier terms commit only under one of this term.
    this.#firstIndex = this.propose({ type: 'noop' });
    this.#heartbeatTimer = context.runtime.afterAbout(context.settings.heartbeatMs, () => this.#heartbeat());
    this.#quorumTimer = context.runtime.after(context.settings.electionTimeoutMs, () => this.#checkQuorum());
  }

  /** No other leader can be elected before this. A handover gives it up for the rest of the term. */
  get leaseUntilMs(): number {
    return this.#isOver || this.#transfer ? Number.NEGATIVE_INFINITY : this.#promisedUntilMs;
  }

  /** It holds the lease, and its ledger has all that earlier leaders decided. */
  get isServing(): boolean {
    return this.#context.runtime.nowMs < this.leaseUntilMs && this.#replica.commit >= this.#firstIndex;
  }

  get followers(): Progress[] {
    return [...this.#followers.values()];
  }

  follower(id: string): Progress | undefined {
    return this.#followers.get(id);
  }

  /** Returns the entry's index. `onApplied` is never called if this leadership ends first. */
  propose(change: Change, onApplied?: () => void): number {
    const { log, hard } = this.#replica;
    log.put(log.lastIndex + 1, { term: hard.term, change });
    if (onApplied) this.#proposals.set(log.lastIndex, onApplied);
    if (change.type === 'voters') this.#followVoters();
    return log.lastIndex;
  }

  setLearner(learner: Voter | undefined): void {
    this.#learner = learner;
    this.#followVoters();
  }

  transferTo(to: Progress): void {
    const { runtime, settings } = this.#context;
    this.#transfer = { to, isTold: false };
    this.#quorumTimer?.cancel();
    this.#quorumTimer = runtime.afterAbout(settings.electionTimeoutMs / 2, () => this.#stepDown(true));
  }

  onResponse(progress: AppendEntriesResponse, from: Voter): void {
    const follower = this.#followers.get(from.id);
    if (follower?.voter.store !== from.store) return;
    follower.onResponse(progress);
    this.#advanceCommit();
  }

  onStoreLost({ id, store }: Voter): void {
    const follower = this.#followers.get(id);
    if (follower?.voter.store === store) follower.isLost = true;
  }

  /** Called at the end of a step, so that its proposals share one append and one flush. */
  settle(): void {
    const replica = this.#replica;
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
    for (const follower of this.#followers.values()) follower.sendPending();
    if (this.#transfer?.isTold === false && this.#transfer.to.match === lastIndex) {
      this.#transfer.isTold = true;
      replica.send(this.#transfer.to.voter, { type: 'timeoutNow' });
    }
  }

  end(): void {
    this.#isOver = true;
    this.#heartbeatTimer?.cancel();
    this.#quorumTimer?.cancel();
  }

  get #promisedUntilMs(): number {
    return this.#majorityValue(Number.POSITIVE_INFINITY, (follower) => follower.promisedUntilMs);
  }

  #majorityValue(own: number, measure: (follower: Progress) => number): number {
    const replica = this.#replica;
    return replica.majorityValue((voter) =>
      replica.isSelf(voter) ? own : measure(this.#followers.get(voter.id) as Progress),
    );
  }

  #advanceCommit(): void {
    const replica = this.#replica;
    // A flush may end long after this term has, when the log names other voters.
    if (this.#isOver) return;
    const index = this.#majorityValue(this.#durableIndex, ({ match }) => match);
    if (index < this.#firstIndex) return;
    while (replica.commit < index) {
      replica.commitTo(replica.commit + 1);
      const onApplied = this.#proposals.get(replica.commit);
      this.#proposals.delete(replica.commit);
      onApplied?.();
    }
  }

  #heartbeat(): void {
    const { runtime, settings } = this.#context;
    const { electionTimeoutMs, heartbeatMs } = settings;
    this.#heartbeatTimer = runtime.afterAbout(heartbeatMs, () => this.#heartbeat());
    for (const follower of this.#followers.values()) follower.heartbeat();
    const roundTripMs = -this.#majorityValue(0, (follower) => -(follower.roundTripMs ?? 0));
    if (electionTimeoutMs >= BEATS_PER_TIMEOUT * roundTripMs) return;
    const advice = `Set "quorum.electionTimeoutMs" to ${Math.ceil((2 * BEATS_PER_TIMEOUT * roundTripMs) / 100) * 100} or more on every node.`;
    runtime.warn(
      'TIMEOUT_TOO_TIGHT',
      `A majority takes ${Math.round(roundTripMs)} ms to answer, over a fifth of the election timeout. ${advice}`,
    );
  }

  #checkQuorum(): void {
    const { runtime, settings } = this.#context;
    const untilMs = Math.min(this.#promisedUntilMs, runtime.nowMs + settings.electionTimeoutMs);
    if (untilMs > runtime.nowMs) this.#quorumTimer = runtime.timers.at(untilMs, () => this.#checkQuorum());
    else this.#stepDown(false);
  }

  #followVoters(): void {
    const replica = this.#replica;
    const wanted = [...replica.log.voters, ...(this.#learner ? [this.#learner] : [])].filter(
      (voter) => !replica.isSelf(voter),
    );
    for (const [id, { voter }] of this.#followers) {
      if (!wanted.some((other) => other.id === id && other.store === voter.store)) this.#followers.delete(id);
    }
    for (const voter of wanted) {
      if (!this.#followers.has(voter.id)) this.#followers.set(voter.id, new Progress(this.#context, replica, voter));
    }
  }
}
