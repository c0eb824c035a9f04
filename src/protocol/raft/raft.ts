// Raft, after "In Search of an Understandable Consensus Algorithm" (Ongaro and Ousterhout, 2014), whose sections and
// figures the comments cite. "Thesis" is Ongaro's "Consensus: Bridging Theory and Practice", which adds Pre-Vote
// (§9.6), single-server changes (§4.1), leadership transfer (§3.10) and leader leases (§6.4.1).
//
// A voter votes once in a term, and only for a log as up to date as its own. So a term has one leader at most, and that
// leader holds every committed entry. This rests on a voter never forgetting what it has said. The paper assumes that,
// and here it is enforced:
// - No vote or acknowledgement is sent before it has been flushed.
// - A voter is a store, named by a random id. An emptied disk has another id, so it is no voter.
// - A store that lacks what it acknowledged, or contradicts a committed entry, takes a new id.

import { type Cases, handle } from '../core/operations.js';
import { drawId } from '../core/random.js';
import { Election } from './election.js';
import { Follower } from './follower.js';
import type { RaftHost } from './host.js';
import { Leadership } from './leadership.js';
import type { AppendEntries, InstallSnapshot, RaftMessage, RaftPayload } from './messages.js';
import { Replica, type Sender } from './replica.js';
import { BLANK, type Change, NO_SNAPSHOT, type Stored } from './stored.js';

/** One server. It keeps the terms straight (§5.1), and hands each message to the role that it is for. */
export class Raft<Command> {
  readonly replica: Replica<Command>;
  readonly #follower: Follower<Command>;
  readonly #election: Election<Command>;
  /** The last Raft message for this node's id was meant for another store. */
  isMisnamed = false;
  readonly #mayCampaign: () => boolean;
  readonly #readers: Cases<RaftPayload<Command>, Sender<Command> & { readonly term: number }> = {
    requestVote: (request, from) => this.#election.onRequest(request, from.term, from, this.#leadership !== undefined),
    requestVoteResponse: (response, from) => this.#election.onResponse(response, from.term, from),
    appendEntries: (request, from) => this.#follow(request, from),
    installSnapshot: (request, from) => this.#follow(request, from),
    appendEntriesResponse: (response, from) => this.#leadership?.onResponse(response, from),
    storeLost: ({ store }, { id }) => this.#leadership?.onStoreLost({ id, store }),
    timeoutNow: () => this.#mayCampaign() && this.#election.campaignAtOnce(),
    staleTerm: () => undefined,
  };
  #leadership: Leadership<Command> | undefined;
  #heardLeader: string | undefined;

  constructor(
    private readonly host: RaftHost<Command>,
    stored: Stored<Command> | undefined,
  ) {
    this.replica = new Replica(host, stored);
    this.#follower = new Follower(this.replica);
    this.#mayCampaign = () => this.replica.isVoter && host.mayCampaign();
    this.#election = new Election(host, this.replica, {
      mayCampaign: () => !this.#leadership && this.#mayCampaign(),
      enterTerm: (term) => this.#enterTerm(term),
      won: (soleFromMs) => {
        this.#leadership = new Leadership(host, this.replica, soleFromMs, (again) => this.#resign(again));
      },
    });
  }

  get leadership(): Leadership<Command> | undefined {
    return this.#leadership;
  }

  /** The leader that this follower has heard within an election timeout. */
  get heardLeader(): string | undefined {
    return this.#election.isPromised ? this.#heardLeader : undefined;
  }

  get isCampaigning(): boolean {
    return this.#election.isCampaigning;
  }

  /** Begins a history whose first entry is these changes. */
  bootstrap(generation: number, changes: readonly Change<Command>[]): void {
    this.#stepDown();
    this.replica.reset({ generation, group: drawId(this.host.runtime.random) }, { index: 1, term: 1, changes });
    this.#election.campaignAtOnce();
  }

  /** This server has seen the leader that it follows crash, so it need not wait for an election timeout. */
  leaderCrashed(): void {
    if (this.#heardLeader) this.#election.leaderCrashed(this.#heardLeader);
    this.#heardLeader = undefined;
  }

  /** The only voter has promised nobody anything, so it may lead at once. */
  leadIfSoleVoter(): void {
    const isIdle = !this.#leadership && !this.isCampaigning;
    if (isIdle && this.replica.log.voters.length === 1 && this.#mayCampaign()) this.#election.campaignAtOnce();
  }

  supersede(): void {
    this.#stepDown();
    this.replica.update({ isSuperseded: true });
  }

  receive(message: RaftMessage<Command>, fromId: string, reply: Sender<Command>['reply']): void {
    const { replica } = this;
    const { term, payload } = message;
    const from = { id: fromId, store: message.fromStore, term, reply };
    if (!this.#admits(message, from)) return;

    // A pre-vote speaks of a term that nobody has entered yet.
    const isPreVote = 'isPreVote' in payload && payload.isPreVote;
    const isStale = term < replica.hard.term || (isPreVote && term === replica.hard.term);
    if (isStale) {
      const expectsAnswer = ['requestVote', 'appendEntries', 'installSnapshot'].includes(payload.type);
      if (expectsAnswer) replica.send(from, { type: 'staleTerm' });
      return;
    }
    if (term > replica.hard.term && !isPreVote && payload.type !== 'requestVote') this.#enterTerm(term);

    handle(this.#readers, payload, from);
  }

  /** Call it at the end of each step: all that the step did shares one write, and one message to each follower. */
  settle(): void {
    if (this.#leadership?.isServing) this.#leadership.raiseFeatureLevel();
    this.#leadership?.settle();
    this.replica.compact(this.#leadership?.followers.some(({ needsLog }) => needsLog) === true);
    this.replica.flush();
  }

  /** Only the store that the log names may answer: an emptied disk has forgotten its votes and its entries. */
  #admits(message: RaftMessage<Command>, from: Sender<Command>): boolean {
    const { replica } = this;
    const { store, group, generation, isSuperseded, isDisowned } = replica.hard;
    this.isMisnamed = message.toStore !== store;
    if (this.isMisnamed) {
      const payload = { type: 'storeLost', store: message.toStore } as const;
      if ('acknowledged' in message.payload)
        from.reply?.({ ...message, fromStore: store, toStore: from.store, payload });
      return false;
    }
    const isAddedAnew = isDisowned && message.group === group && !isSuperseded;
    if (group !== BLANK && message.generation <= generation && !isAddedAnew)
      return message.group === group && !isSuperseded;
    this.#stepDown();
    replica.reset(message, NO_SNAPSHOT);
    return true;
  }

  #follow(payload: AppendEntries<Command> | InstallSnapshot<Command>, leader: Sender<Command>): void {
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
        ? this.#follower.appendEntries(payload)
        : this.#follower.installSnapshot(payload, replica.hard.term);
    const { electionTimeoutMs: promiseMs, featureLevel } = this.host.settings;
    const { sentAtMs } = payload;
    replica.sendWhenDurable(leader, { type: 'appendEntriesResponse', ...position, sentAtMs, promiseMs, featureLevel });
  }

  #enterTerm(term: number): void {
    this.#stepDown();
    this.replica.update({ term, votedFor: '' });
  }

  /** After a transfer that nobody took up, the lease is already given up, so there is nothing to wait for. */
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
