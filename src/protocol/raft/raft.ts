import type { Route } from '../core/network.js';
import { drawId } from '../core/random.js';
import type { Context } from '../quorum/context.js';
import type { Change } from '../quorum/features.js';
import { Election } from './election.js';
import { Follower } from './follower.js';
import { Leadership } from './leadership.js';
import type { AppendEntries, InstallSnapshot, RaftBody } from './messages.js';
import { Replica, type Sender } from './replica.js';
import { BLANK, NO_SNAPSHOT, type Stored } from './stored.js';

/** Raft with Pre-Vote and check-quorum. It keeps the terms straight, and hands each message to the role that it is for. */
export class Raft {
  readonly replica: Replica;
  readonly #context: Context;
  readonly #follower: Follower;
  readonly #election: Election;
  readonly #mayCampaign: () => boolean;
  #leadership: Leadership | undefined;
  #heardLeader: string | undefined;
  #isMisnamed = false;

  constructor(context: Context, stored: Stored | undefined, mayCampaign: () => boolean) {
    this.#context = context;
    this.replica = new Replica(context, stored);
    this.#follower = new Follower(this.replica);
    this.#mayCampaign = () => this.replica.isVoter && mayCampaign();
    this.#election = new Election(context, this.replica, {
      mayCampaign: () => !this.#leadership && this.#mayCampaign(),
      enterTerm: (term) => this.#enterTerm(term),
      won: () => {
        this.#leadership = new Leadership(context, this.replica, (campaignAgain) => this.#resign(campaignAgain));
      },
    });
  }

  get leadership(): Leadership | undefined {
    return this.#leadership;
  }

  /** The leader that this follower has heard within an election timeout. */
  get heardLeader(): string | undefined {
    return this.#election.isPromised ? this.#heardLeader : undefined;
  }

  get isCampaigning(): boolean {
    return this.#election.isCampaigning;
  }

  /** The last Raft message for this node's id was meant for another store. */
  get isMisnamed(): boolean {
    return this.#isMisnamed;
  }

  /** Begins a history whose first entry is these changes. */
  found(generation: number, changes: readonly Change[]): void {
    this.#stepDown();
    this.replica.reset({ generation, group: drawId(this.#context.runtime.random) }, { index: 1, term: 1, changes });
    this.#election.campaignAtOnce();
  }

  supersede(): void {
    this.#stepDown();
    this.replica.update({ isSuperseded: true });
  }

  receive(body: RaftBody, fromId: string, route: Route): void {
    const { replica } = this;
    const { term, payload } = body;
    const from = { id: fromId, store: body.fromStore, route };
    if (!this.#admits(body, from)) return;

    // A pre-vote speaks of a term that nobody has entered yet.
    const isPreVote = 'isPreVote' in payload && payload.isPreVote;
    const isStale = term < replica.hard.term || (isPreVote && term === replica.hard.term);
    if (isStale) {
      const expectsAnswer =
        payload.type === 'requestVote' || payload.type === 'appendEntries' || payload.type === 'installSnapshot';
      if (expectsAnswer) replica.send(from, { type: 'staleTerm' });
      return;
    }
    if (term > replica.hard.term && !isPreVote && payload.type !== 'requestVote') this.#enterTerm(term);

    switch (payload.type) {
      case 'requestVote':
        this.#election.onRequest(payload, term, from, this.#leadership !== undefined);
        break;
      case 'requestVoteResponse':
        this.#election.onGranted(payload, term, from);
        break;
      case 'appendEntries':
      case 'installSnapshot':
        this.#follow(payload, from);
        break;
      case 'appendEntriesResponse':
        this.#leadership?.onResponse(payload, from);
        break;
      case 'storeLost':
        this.#leadership?.onStoreLost({ id: fromId, store: payload.store });
        break;
      case 'timeoutNow':
        if (this.#mayCampaign()) this.#election.campaignAtOnce();
        break;
    }
  }

  settle(): void {
    this.#leadership?.settle();
    this.replica.compact(
      this.#leadership?.followers.some(({ isResponsive, isCaughtUp }) => isResponsive && !isCaughtUp) === true,
    );
    this.replica.flush();
  }

  /** Only the store that the log names may answer: an emptied disk has forgotten its votes and its entries. */
  #admits(body: RaftBody, from: Sender): boolean {
    const { replica } = this;
    const { store, group, generation, isSuperseded, isDisowned } = replica.hard;
    this.#isMisnamed = body.toStore !== store;
    if (this.#isMisnamed) {
      const payload = { type: 'storeLost', store: body.toStore } as const;
      if ('acknowledged' in body.payload && from.route)
        this.#context.runtime.send(from.route, from.id, { ...body, fromStore: store, toStore: from.store, payload });
      return false;
    }
    const isAddedAnew = isDisowned && body.group === group && !isSuperseded;
    if (group !== BLANK && body.generation <= generation && !isAddedAnew) return body.group === group && !isSuperseded;
    this.#stepDown();
    replica.reset(body, NO_SNAPSHOT);
    return true;
  }

  #follow(payload: AppendEntries | InstallSnapshot, leader: Sender): void {
    const { replica } = this;
    if (this.#follower.isDiscreditedBy(payload)) {
      this.#stepDown();
      replica.disown();
      return;
    }
    this.#heardLeader = leader.id;
    this.#election.heardLeader();
    const position =
      payload.type === 'appendEntries'
        ? this.#follower.append(payload)
        : this.#follower.installSnapshot(payload, replica.hard.term);
    const promiseMs = this.#context.settings.electionTimeoutMs;
    replica.sendWhenDurable(leader, {
      type: 'appendEntriesResponse',
      ...position,
      sentAtMs: payload.sentAtMs,
      promiseMs,
    });
  }

  #enterTerm(term: number): void {
    this.#stepDown();
    this.replica.update({ term, votedFor: '' });
  }

  /** After a handover that nobody took up, the lease is already given up, so there is nothing to wait for. */
  #resign(campaignAgain: boolean): void {
    this.#stepDown();
    if (campaignAgain && this.#mayCampaign()) this.#election.campaignAtOnce();
  }

  #stepDown(): void {
    const wasCampaigning = this.#leadership !== undefined || this.#election.isCampaigning;
    this.#leadership?.end();
    this.#leadership = undefined;
    this.#heardLeader = undefined;
    // A follower keeps its timer, or a candidate with a short log could put off every better one for ever.
    if (wasCampaigning) this.#election.resetTimer();
  }
}
