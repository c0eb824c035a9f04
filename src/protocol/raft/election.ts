// One vote in a term, flushed before it is sent, gives a term one leader at most (§5.2). It goes only to a log as up to
// date as this one, so that leader has every committed entry (§5.4.1).
//
// No vote is cast while a promise to a leader runs, with two exceptions. The leader may have given up its lease, to
// hand over. Or the voter may have seen it crash. That can be wrong, and the log does not mind, but the old leader's
// lease does. So such a vote carries what is left of the promise, which outlasts restarts and later terms. The winner's
// majority includes a voter that the old lease rests on, so that lease is over when the longest of these promises is.

import type { Timer } from '../core/timers.js';
import type { RaftHost } from './host.js';
import type { RequestVote, RequestVoteResponse } from './messages.js';
import type { Replica, Sender } from './replica.js';

/** Of an election timeout. Narrow, so that a dead leader is replaced soon; it widens after each failed attempt. */
const FIRST_SPREAD = 0.25;
const MAX_SPREAD = 2;
/** After a crash the voters campaign in turn, so that they do not split the vote. A turn is this share of a heartbeat. */
const TURN = 0.25;
const EARLY_TURNS = 4;

export interface ElectionListener {
  mayCampaign(): boolean;
  /** Called before a real vote in a later term is weighed. */
  enterTerm(term: number): void;
  /** An earlier leader may believe in its lease until `soleFromMs`. */
  won(soleFromMs: number): void;
}

interface Campaign {
  readonly term: number;
  readonly isPreVote: boolean;
  readonly votes: Set<string>;
  promisedUntilMs: number;
}

/** Casts this server's votes, and runs its campaigns (§5.2). A Pre-Vote comes first, so one that cannot win raises no term. */
export class Election<Command> {
  /** Until then this node votes for nobody, itself included. A leader's lease rests on these promises. */
  #promisedUntilMs: number;
  #campaign: Campaign | undefined;
  /** The leader that it last heard, if it has seen that one crash. */
  #crashed: string | undefined;
  /** The turns that it has had since then. */
  #turns = 0;
  /** Its campaigns since it last knew a leader, but for those turns. */
  #campaigns = 0;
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
    this.#crashed = undefined;
    this.#campaigns = 0;
    this.resetTimer();
  }

  leaderCrashed(id: string): void {
    this.#crashed = id;
    this.#turns = 0;
    this.resetTimer();
  }

  /** Ends any campaign, and waits for a leader to show itself. */
  resetTimer(): void {
    this.#campaign = undefined;
    this.#timer?.cancel();
    this.#timer = this.host.runtime.timers.at(this.#isEarly ? this.#nextTurnMs : this.#timeoutMs, () =>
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
    if (!request.isTransfer && (isLeading || (this.isPromised && !this.#crashed))) return;
    // §5.4.1: every committed entry is on a majority, so whoever wins holds them all.
    const isUpToDate = (request.lastLogTerm - log.lastTerm || request.lastLogIndex - log.lastIndex) >= 0;
    if (request.isPreVote) {
      if (isUpToDate) replica.send(from, { type: 'requestVoteResponse', isPreVote: true, promisedMs: 0 }, term);
      return;
    }
    if (term > replica.hard.term) this.listener.enterTerm(term);
    if (!isUpToDate || !['', from.id].includes(replica.hard.votedFor)) return;
    replica.update({ votedFor: from.id });
    const promisedMs = request.isTransfer ? 0 : Math.max(0, this.#promisedUntilMs - this.host.runtime.nowMs);
    replica.sendWhenDurable(from, { type: 'requestVoteResponse', isPreVote: false, promisedMs });
    // The candidate is given time to win.
    this.#turns = EARLY_TURNS;
    this.resetTimer();
  }

  onResponse({ isPreVote, promisedMs }: RequestVoteResponse, term: number, from: Sender<Command>): void {
    const campaign = this.#campaign;
    const isVoter = this.replica.log.voters.some(({ id, store }) => id === from.id && store === from.store);
    if (!isVoter || campaign?.term !== term || campaign.isPreVote !== isPreVote) return;
    campaign.promisedUntilMs = Math.max(campaign.promisedUntilMs, this.host.runtime.nowMs + promisedMs);
    this.#count(campaign, from.id);
  }

  get #isEarly(): boolean {
    return this.#crashed !== undefined && this.#turns < EARLY_TURNS;
  }

  get #timeoutMs(): number {
    const { runtime, settings } = this.host;
    const { electionTimeoutMs } = settings;
    const spread = Math.min(MAX_SPREAD, FIRST_SPREAD * 2 ** this.#campaigns);
    const extraWait = this.host.hasLowPriority() ? 2 * FIRST_SPREAD : 0;
    const earliestMs = Math.max(this.#promisedUntilMs, runtime.nowMs + FIRST_SPREAD * electionTimeoutMs);
    return earliestMs + (extraWait + runtime.random() * spread) * electionTimeoutMs;
  }

  /** The first try is by rank. Each later one follows a whole round, and more of them each time. */
  get #nextTurnMs(): number {
    const { runtime, settings } = this.host;
    const rivals = this.replica.log.voters.filter(({ id }) => id !== this.#crashed);
    const rank = this.host.hasLowPriority() ? rivals.length : rivals.findIndex((voter) => this.replica.isSelf(voter));
    return runtime.nowMs + (this.#turns * rivals.length + Math.max(0, rank)) * TURN * settings.heartbeatMs;
  }

  #timedOut(): void {
    if (this.listener.mayCampaign()) {
      this.#campaignFor(true, false);
    } else {
      this.#turns = EARLY_TURNS;
      this.resetTimer();
    }
  }

  #campaignFor(isPreVote: boolean, isTransfer: boolean): void {
    const replica = this.replica;
    const { id } = this.host.runtime.self;
    const promisedUntilMs = isTransfer ? -Infinity : this.#promisedUntilMs;
    const campaign = { term: replica.hard.term + 1, isPreVote, votes: new Set<string>(), promisedUntilMs };
    if (!isPreVote) {
      this.listener.enterTerm(campaign.term);
      replica.update({ votedFor: id });
    }
    const isTurn = this.#isEarly;
    // A real vote takes a flush, so it gets more than a turn.
    this.#turns = isPreVote ? this.#turns + 1 : EARLY_TURNS;
    this.resetTimer();
    if (!isTurn) this.#campaigns++;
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
      this.#crashed = undefined;
      this.#campaigns = 0;
      this.resetTimer();
      this.listener.won(campaign.promisedUntilMs);
    }
  }
}
