import type { Timer } from '../../timers.js';
import type { Context } from '../context.js';
import type { VoteGranted, VoteRequest } from './messages.js';
import type { Replica, Sender } from './replica.js';

/** Of an election timeout. Narrow, so that a dead leader is replaced soon; it widens after each failed attempt. */
const FIRST_SPREAD = 0.25;
const MAX_SPREAD = 2;

export interface ElectionListener {
  /** Whether this node should stand at all. */
  mayStand(): boolean;
  /** Called before a real vote in a later term is weighed. */
  enterTerm(term: number): void;
  won(): void;
}

interface Campaign {
  readonly term: number;
  readonly isPreVote: boolean;
  readonly votes: Set<string>;
}

/** Casts this node's votes, and runs its campaigns: a pre-vote first, so that a node that cannot win raises no term. */
export class Election {
  readonly #context: Context;
  readonly #replica: Replica;
  readonly #listener: ElectionListener;
  /** Until then this node votes for nobody, itself included. A leader's lease rests on these promises. */
  #promisedUntilMs: number;
  #campaign: Campaign | undefined;
  #attempts = 0;
  #timer: Timer | undefined;

  constructor(context: Context, replica: Replica, listener: ElectionListener) {
    const { runtime, settings } = context;
    this.#context = context;
    this.#replica = replica;
    this.#listener = listener;
    // It may have made a promise just before it died, and cannot know to whom.
    this.#promisedUntilMs = runtime.nowMs + Math.max(settings.electionTimeoutMs, replica.hard.promiseMs);
    this.standBy();
  }

  get isCampaigning(): boolean {
    return this.#campaign !== undefined;
  }

  get isPromised(): boolean {
    return this.#context.runtime.nowMs < this.#promisedUntilMs;
  }

  heardLeader(): void {
    const { runtime, settings } = this.#context;
    const promiseMs = settings.electionTimeoutMs;
    const isLatest = runtime.nowMs + promiseMs >= this.#promisedUntilMs;
    if (isLatest && this.#replica.hard.promiseMs !== promiseMs) this.#replica.update({ promiseMs });
    if (isLatest) this.#promisedUntilMs = runtime.nowMs + promiseMs;
    this.#attempts = 0;
    this.standBy();
  }

  /** Ends any campaign, and waits for a leader to show itself. */
  standBy(): void {
    const { runtime, settings, directory } = this.#context;
    const { electionTimeoutMs } = settings;
    const spread = Math.min(MAX_SPREAD, FIRST_SPREAD * 2 ** this.#attempts);
    // A cordoned voter would hand over at once, so it lets the others go first.
    const courtesy = directory.isCordoned(runtime.self.id) ? 2 * FIRST_SPREAD : 0;
    const earliestMs = Math.max(this.#promisedUntilMs, runtime.nowMs + FIRST_SPREAD * electionTimeoutMs);
    this.#campaign = undefined;
    this.#timer?.cancel();
    this.#timer = runtime.timers.at(earliestMs + (courtesy + runtime.random() * spread) * electionTimeoutMs, () =>
      this.#timedOut(),
    );
  }

  /** For when no lease can be in force: its leader has given it up, or the history has only just begun. */
  standAtOnce(): void {
    this.#stand(false, true);
  }

  onRequest(request: VoteRequest, term: number, from: Sender, isLeading: boolean): void {
    const replica = this.#replica;
    const { log } = replica;
    if (!request.isHandover && (isLeading || this.isPromised)) return;
    const isLogCurrent = (request.lastTerm - log.lastTerm || request.lastIndex - log.lastIndex) >= 0;
    if (request.isPreVote) {
      if (isLogCurrent) replica.send(from, { type: 'voteGranted', isPreVote: true }, term);
      return;
    }
    if (term > replica.hard.term) this.#listener.enterTerm(term);
    if (!isLogCurrent || !['', from.id].includes(replica.hard.votedFor)) return;
    replica.update({ votedFor: from.id });
    replica.sendWhenDurable(from, { type: 'voteGranted', isPreVote: false });
    this.standBy();
  }

  onGranted({ isPreVote }: VoteGranted, term: number, from: Sender): void {
    const campaign = this.#campaign;
    const isVoter = this.#replica.log.voters.some(({ id, store }) => id === from.id && store === from.store);
    if (isVoter && campaign?.term === term && campaign.isPreVote === isPreVote) this.#count(campaign, from.id);
  }

  #timedOut(): void {
    if (this.#listener.mayStand()) this.#stand(true, false);
    else this.standBy();
  }

  #stand(isPreVote: boolean, isHandover: boolean): void {
    const replica = this.#replica;
    const { id } = this.#context.runtime.self;
    const campaign = { term: replica.hard.term + 1, isPreVote, votes: new Set<string>() };
    if (!isPreVote) {
      this.#listener.enterTerm(campaign.term);
      replica.update({ votedFor: id });
    }
    this.standBy();
    this.#attempts++;
    this.#campaign = campaign;
    replica.whenDurable(() => {
      if (this.#campaign !== campaign) return;
      const { lastIndex, lastTerm, voters } = replica.log;
      const request = { type: 'voteRequest', isPreVote, isHandover, lastIndex, lastTerm } as const;
      for (const voter of voters) if (!replica.isSelf(voter)) replica.send(voter, request, campaign.term);
      this.#count(campaign, id);
    });
  }

  #count(campaign: Campaign, voterId: string): void {
    campaign.votes.add(voterId);
    if (this.#replica.majorityValue(({ id }) => Number(campaign.votes.has(id))) < 1) return;
    if (campaign.isPreVote) {
      this.#stand(false, false);
    } else {
      this.#attempts = 0;
      this.standBy();
      this.#listener.won();
    }
  }
}
