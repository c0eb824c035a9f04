import type { Route } from '../../network.js';
import { drawId } from '../../random.js';
import type { Context } from '../context.js';
import type { Change } from '../ledger.js';
import { Election } from './election.js';
import { Follower } from './follower.js';
import { Leadership } from './leadership.js';
import type { Append, RaftBody, SnapshotPart } from './messages.js';
import { Replica, type Sender } from './replica.js';
import { BLANK, NO_SNAPSHOT, type Stored } from './stored.js';

/** Raft with Pre-Vote and check-quorum. It keeps the terms straight, and hands each message to the role that it is for. */
export class Raft {
  readonly replica: Replica;
  readonly #context: Context;
  readonly #follower: Follower;
  readonly #election: Election;
  readonly #mayStand: () => boolean;
  #leadership: Leadership | undefined;
  #heardLeader: string | undefined;
  #isMisnamed = false;

  constructor(context: Context, stored: Stored | undefined, mayStand: () => boolean) {
    this.#context = context;
    this.replica = new Replica(context, stored);
    this.#follower = new Follower(this.replica);
    this.#mayStand = () => this.replica.isVoter && mayStand();
    this.#election = new Election(context, this.replica, {
      mayStand: () => !this.#leadership && this.#mayStand(),
      enterTerm: (term) => this.#enterTerm(term),
      won: () => {
        this.#leadership = new Leadership(context, this.replica, (standAgain) => this.#resign(standAgain));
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
    this.#election.standAtOnce();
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
    const isTrial = 'isPreVote' in payload && payload.isPreVote;
    const isStale = term < replica.hard.term || (isTrial && term === replica.hard.term);
    if (isStale) {
      const expectsAnswer =
        payload.type === 'voteRequest' || payload.type === 'append' || payload.type === 'snapshotPart';
      if (expectsAnswer) replica.send(from, { type: 'staleTerm' });
      return;
    }
    if (term > replica.hard.term && !isTrial && payload.type !== 'voteRequest') this.#enterTerm(term);

    switch (payload.type) {
      case 'voteRequest':
        this.#election.onRequest(payload, term, from, this.#leadership !== undefined);
        break;
      case 'voteGranted':
        this.#election.onGranted(payload, term, from);
        break;
      case 'append':
      case 'snapshotPart':
        this.#follow(payload, from);
        break;
      case 'progress':
        this.#leadership?.onProgress(payload, from);
        break;
      case 'storeLost':
        this.#leadership?.onStoreLost({ id: fromId, store: payload.store });
        break;
      case 'timeoutNow':
        if (this.#mayStand()) this.#election.standAtOnce();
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

  #follow(payload: Append | SnapshotPart, leader: Sender): void {
    const { replica } = this;
    if (this.#follower.isDiscreditedBy(payload)) {
      this.#stepDown();
      replica.disown();
      return;
    }
    this.#heardLeader = leader.id;
    this.#election.heardLeader();
    const position =
      payload.type === 'append'
        ? this.#follower.append(payload)
        : this.#follower.snapshotPart(payload, replica.hard.term);
    const promiseMs = this.#context.settings.electionTimeoutMs;
    replica.sendWhenDurable(leader, { type: 'progress', ...position, sentAtMs: payload.sentAtMs, promiseMs });
  }

  #enterTerm(term: number): void {
    this.#stepDown();
    this.replica.update({ term, votedFor: '' });
  }

  /** After a handover that nobody took up, the lease is already given up, so there is nothing to wait for. */
  #resign(standAgain: boolean): void {
    this.#stepDown();
    if (standAgain && this.#mayStand()) this.#election.standAtOnce();
  }

  #stepDown(): void {
    const wasStanding = this.#leadership !== undefined || this.#election.isCampaigning;
    this.#leadership?.end();
    this.#leadership = undefined;
    this.#heardLeader = undefined;
    // A follower keeps its timer, or a candidate with a short log could put off every better one for ever.
    if (wasStanding) this.#election.standBy();
  }
}
