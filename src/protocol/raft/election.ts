// One vote in a term, flushed before it is sent, gives a term one leader at most (§5.2). It goes only to a log as up to
// date as this one, so that leader has every committed entry (§5.4.1). No vote is cast while a promise to a leader
// runs, unless that leader has given up its lease.

import type { Timer } from '../core/timers.js';
import type { RaftHost } from './host.js';
import type { RequestVote, RequestVoteResponse } from './messages.js';
import type { Replica, Sender } from './replica.js';

/** Of an election timeout. Narrow, so that a dead leader is replaced soon; it widens after each failed attempt. */
const FIRST_SPREAD = 0.25;
const MAX_SPREAD = 2;

export interface ElectionListener {
  mayCampaign(): boolean;
  /** Called before a real vote in a later term is weighed. */
  enterTerm(term: number): void;
  won(): void;
}

interface Campaign {
  readonly term: number;
  readonly isPreVote: boolean;
  readonly votes: Set<string>;
}

/** Casts this server's votes, and runs its campaigns (§5.2). A Pre-Vote comes first, so one that cannot win raises no term. */
export class Election<Command> {
  /** Until then this node votes for nobody, itself included. A leader's lease rests on these promises. */
  #promisedUntilMs: number;
  #campaign: Campaign | undefined;
  #attempts = 0;
  #timer: Timer | undefined;

  constructor(
    private readonly host: RaftHost<Command>,
    private readonly replica: Replica<Command>,
    private readonly listener: ElectionListener,
  ) {
    const { runtime, settings } = host;
    // It may have made a promise just before it died, and cannot know to whom.
    this.#promisedUntilMs = runtime.nowMs + Math.max(settings.electionTimeoutMs, replica.hard.promiseMs);
    this.resetTimer();
  }

  get isCampaigning(): boolean {
    return this.#campaign !== undefined;
  }

  get isPromised(): boolean {
    return this.host.runtime.nowMs < this.#promisedUntilMs;
  }

  heardLeader(): void {
    const { runtime, settings } = this.host;
    const promiseMs = settings.electionTimeoutMs;
    const isLatest = runtime.nowMs + promiseMs >= this.#promisedUntilMs;
    if (isLatest && this.replica.hard.promiseMs !== promiseMs) this.replica.update({ promiseMs });
    if (isLatest) this.#promisedUntilMs = runtime.nowMs + promiseMs;
    this.#attempts = 0;
    this.resetTimer();
  }

  /** Ends any campaign, and waits for a leader to show itself. */
  resetTimer(): void {
    const { runtime, settings } = this.host;
    const { electionTimeoutMs } = settings;
    const spread = Math.min(MAX_SPREAD, FIRST_SPREAD * 2 ** this.#attempts);
    const courtesy = this.host.isReluctant() ? 2 * FIRST_SPREAD : 0;
    const earliestMs = Math.max(this.#promisedUntilMs, runtime.nowMs + FIRST_SPREAD * electionTimeoutMs);
    this.#campaign = undefined;
    this.#timer?.cancel();
    this.#timer = runtime.timers.at(earliestMs + (courtesy + runtime.random() * spread) * electionTimeoutMs, () =>
      this.#timedOut(),
    );
  }

  /** For when no lease can be in force: its leader has given it up, or the history has only just begun. */
  campaignAtOnce(): void {
    this.#campaignFor(false, true);
  }

  onRequest(request: RequestVote, term: number, from: Sender<Command>, isLeading: boolean): void {
    const replica = this.replica;
    const { log } = replica;
    // Thesis §4.2.3. Without this, a new leader could be elected while the last one's lease runs.
    if (!request.isTransfer && (isLeading || this.isPromised)) return;
    // §5.4.1: every committed entry is on a majority, so whoever wins holds them all.
    const isUpToDate = (request.lastLogTerm - log.lastTerm || request.lastLogIndex - log.lastIndex) >= 0;
    if (request.isPreVote) {
      if (isUpToDate) replica.send(from, { type: 'requestVoteResponse', isPreVote: true }, term);
      return;
    }
    if (term > replica.hard.term) this.listener.enterTerm(term);
    if (!isUpToDate || !['', from.id].includes(replica.hard.votedFor)) return;
    replica.update({ votedFor: from.id });
    replica.sendWhenDurable(from, { type: 'requestVoteResponse', isPreVote: false });
    this.resetTimer();
  }

  onResponse({ isPreVote }: RequestVoteResponse, term: number, from: Sender<Command>): void {
    const campaign = this.#campaign;
    const isVoter = this.replica.log.voters.some(({ id, store }) => id === from.id && store === from.store);
    if (isVoter && campaign?.term === term && campaign.isPreVote === isPreVote) this.#count(campaign, from.id);
  }

  #timedOut(): void {
    if (this.listener.mayCampaign()) this.#campaignFor(true, false);
    else this.resetTimer();
  }

  #campaignFor(isPreVote: boolean, isTransfer: boolean): void {
    const replica = this.replica;
    const { id } = this.host.runtime.self;
    const campaign = { term: replica.hard.term + 1, isPreVote, votes: new Set<string>() };
    if (!isPreVote) {
      this.listener.enterTerm(campaign.term);
      replica.update({ votedFor: id });
    }
    this.resetTimer();
    this.#attempts++;
    this.#campaign = campaign;
    replica.whenDurable(() => {
      if (this.#campaign !== campaign) return;
      const { lastIndex: lastLogIndex, lastTerm: lastLogTerm, voters } = replica.log;
      const request = { type: 'requestVote', isPreVote, isTransfer, lastLogIndex, lastLogTerm } as const;
      for (const voter of voters) if (!replica.isSelf(voter)) replica.send(voter, request, campaign.term);
      this.#count(campaign, id);
    });
  }

  #count(campaign: Campaign, voterId: string): void {
    campaign.votes.add(voterId);
    if (this.replica.majorityValue(({ id }) => Number(campaign.votes.has(id))) < 1) return;
    if (campaign.isPreVote) {
      this.#campaignFor(false, false);
    } else {
      this.#attempts = 0;
      this.resetTimer();
      this.listener.won();
    }
  }
}
