import type { Inbound } from '../../core/network.js';
import type { Random } from '../../core/random.js';
import type { BackEnd, BackEndInput, QuorumComponents } from '../back-end.js';
import { type StoreContext, sendTo } from '../io.js';
import type { Announcement, Handover, Hello, LogProgress, QuorumPayload } from '../messages.js';
import type { QuorumStatus } from '../operations.js';
import { Quorum, type QuorumOptions } from '../quorum.js';
import type { StoreSettings } from '../settings.js';
import type { TokenSource } from '../succession.js';
import { LeaderTerm } from '../term.js';
import { StoreElection } from './election.js';
import { KnownHistory } from './known-history.js';
import { StoreLeadership, type WonTerm } from './leadership.js';
import { StoreStanding } from './standing.js';
import { lineOfSuccession, onlyForVoters, Transfer } from './transfer.js';

export interface StoreOptions extends QuorumOptions<StoreSettings> {
  /** Where this node's tokens came from before this start. */
  readonly lastSource?: TokenSource;
}

const NOBODY: never[] = [];
/** In election timeouts: how long a leader that has stepped aside leaves the next term to others. */
const ASIDE = 3;

export function quorumOnStore(options: StoreOptions, random: Random, nowMs: number): Quorum<OnStore, StoreSettings> {
  return new Quorum(options, random, nowMs, (context, components) => new OnStore(context, components, options));
}

/** The back end of a shared store, such as etcd or PostgreSQL. Only a leader, or a node that has none, talks to it. */
export class OnStore implements BackEnd {
  readonly standing: StoreStanding;
  readonly handlers: BackEnd['handlers'] = {
    retire: () => (reply) => {
      this.#reportSource();
      this.components.leader.retire(this.standing.leadership !== undefined, reply);
    },
    startRecovery: onlyForVoters,
  };
  readonly readers: BackEnd['readers'] = {
    raft: (_, { from }) => this.components.announcements.conflictWith(from),
    hello: (hello, source) => this.#answerHello(hello, source),
    handover: (handover) => {
      const { mark } = this.#history;
      if (mark) this.components.leader.handedOver.receive(handover, mark, this.context.runtime.nowMs);
      this.#termToSucceed = handover.term;
      this.#election.review(false);
    },
  };
  readonly #history: KnownHistory;
  readonly #election: StoreElection;
  #transfer: Transfer | undefined;
  /** What is sent once the term has been given up in the store. */
  #pendingHandover: { readonly to: string; readonly handovers: readonly Handover[] } | undefined;
  #termToSucceed: number | undefined;
  #asideUntilMs = -Infinity;
  #checked: Announcement | undefined;
  /** From the last notice. It may be of the term that the same notice has brought. */
  #noticeProgress: LogProgress | undefined;
  #announced: Announcement['store'];
  #reportedTermId: number | undefined;
  #isTryingStore = false;

  constructor(
    private readonly context: StoreContext,
    private readonly components: QuorumComponents,
    { lastSource }: StoreOptions,
  ) {
    const { settings } = context;
    this.#history = new KnownHistory(lastSource?.origin.startsWith(settings.store) ? lastSource.mark : undefined);
    this.standing = new StoreStanding(context, components, this.#history);
    this.#election = new StoreElection(context, this.#history, components.announcements, {
      turn: () => this.#turn,
      hasHeardLeader: () => this.#hasHeardLeader,
      won: (won) => this.#lead(won),
    });
  }

  status(): QuorumStatus {
    return this.standing.describe(this.#election.problem);
  }

  /** No token is taken from a term that has not been checked against what this node knows. */
  admits(message: QuorumPayload): boolean {
    const body = message.type === 'relay' ? message.body : message;
    if (body.type === 'notice') this.#noticeProgress = body.progress;
    const isChecked = !('progress' in body && body.progress) || this.#history.advance(body.progress);
    return isChecked || body.type === 'leaderBeat' || body.type === 'notice';
  }

  observe(input: BackEndInput): void {
    // In version 0.1.0 only nodes with embedded voters sent quorum messages, so that peer has another quorum.
    if (input.type === 'outdatedPeer') this.components.announcements.conflictWith(input.id);
  }

  review(): void {
    const { runtime, view } = this.context;
    const { announcements, leader } = this.components;
    const { latest } = announcements;
    const { standing } = this;
    if (latest?.store && latest !== this.#checked) this.#history.learn({ ...latest, ...latest.store });
    if (latest !== this.#checked && this.#noticeProgress) this.#history.advance(this.#noticeProgress);
    this.#checked = latest;
    // It has restarted too quickly for the others to notice, and they know more of the log than it does.
    if (latest?.leader === runtime.self.id && !this.#hasHeardLeader) announcements.announceVacancy(latest);
    if (standing.leadership && !this.#history.advance(standing.leadership.progress)) standing.leadership.end('lost');
    if (this.#history.mark?.termId !== this.#reportedTermId) this.#reportSource();
    leader.review();
    if (leader.service) {
      if (leader.isRetired || view.isCordoned(runtime.self.id)) this.#transfer?.toAnyone(leader.isRetired);
      this.#announce(standing.leadership as StoreLeadership);
    }
  }

  settle(): void {
    const { runtime, view } = this.context;
    const { leadership, leader, term } = this.standing;
    if (leader) this.#asideUntilMs = -Infinity;
    const isLeaderless = !leadership && (!leader || !view.isAlive(leader) || this.#termToSucceed === term);
    const mayLead = !this.components.leader.isRetired && view.listedAddrOf(runtime.self.id) !== undefined;
    this.#election.review(isLeaderless && mayLead && runtime.nowMs >= this.#asideUntilMs);
    leadership?.settle();
  }

  get #hasHeardLeader(): boolean {
    return this.components.contact.heardAtMs > -Infinity;
  }

  get #turn(): number {
    const { runtime, view } = this.context;
    const { leader } = this.components.announcements.latest ?? {};
    if (this.#termToSucceed === this.standing.term) return 0;
    const line = lineOfSuccession(view, leader === runtime.self.id ? undefined : leader);
    // A leader that gave up has most likely chosen its successor.
    return (line.includes(runtime.self.id) ? line.indexOf(runtime.self.id) : line.length) + Number(leader === '');
  }

  #lead(won: WonTerm): void {
    const { leader, hellos } = this.components;
    const leadership = new StoreLeadership(this.context, won, {
      yieldsTo: (alive) => this.#isOutnumberedBy(alive),
      ended: (how) => this.#stepDown(how),
    });
    const term = new LeaderTerm(this.context, leadership);
    this.#history.learn(won.head);
    this.standing.leadership = leadership;
    this.#election.review(false);
    this.#announced = this.#pendingHandover = undefined;
    this.#transfer = new Transfer(term, hellos, (to) => {
      const handovers = leader.service?.wrapUp() ?? [];
      this.#pendingHandover = to === undefined ? undefined : { to, handovers };
      leadership.vacate();
    });
    leader.begin(term, this.#transfer.handlers);
  }

  /** A leader that is cut off from most members, but not from the store, must not keep them waiting for ever. */
  #isOutnumberedBy(challengers: number): boolean {
    const alive = this.context.view.alive().length;
    // A challenger may still count members that it has lost, so its word alone does not settle a tie.
    return alive < challengers && 2 * alive < Math.max(challengers, this.context.state.roster.members.size);
  }

  #stepDown(how: 'lost' | 'yielded' | 'vacated'): void {
    const { runtime, settings } = this.context;
    const { leader, announcements } = this.components;
    const { to = '', handovers = [] } = (how === 'vacated' && this.#pendingHandover) || {};
    const { position } = this.standing.leadership as StoreLeadership;
    this.#history.advance(position);
    this.standing.leadership = undefined;
    leader.review();
    for (const handover of handovers) sendTo(this.context, to, handover);
    // Its own side must not race the challenger for the term.
    if (how !== 'yielded' && announcements.latest?.store?.termId === position.termId)
      announcements.announceVacancy(announcements.latest);
    if (how !== 'vacated') this.#election.deposedAtMs = runtime.nowMs;
    if (how === 'lost') this.#termToSucceed = position.term;
    else this.#asideUntilMs = runtime.after(ASIDE * settings.electionTimeoutMs, () => undefined).atMs;
    if (leader.isRetired) this.#reportSource();
    leader.succeeded();
  }

  #announce({ position: { termId, since }, problem = '' }: StoreLeadership): void {
    const { isOn: isEmbargoed } = this.context.state.leases.embargo;
    if (this.#announced?.problem !== problem || this.#announced.isEmbargoed !== isEmbargoed)
      this.#announced = { kind: this.context.settings.store, termId, since, problem, isEmbargoed };
    this.components.leader.announce({ voters: NOBODY, lostVoters: NOBODY, store: this.#announced });
  }

  #reportSource(): void {
    const { runtime, settings } = this.context;
    const { mark } = this.#history;
    this.#reportedTermId = mark?.termId;
    if (mark)
      runtime.perform({
        type: 'tokenSource',
        source: { origin: `${settings.store} ${mark.group}`, generation: mark.generation, mark },
      });
  }

  /** One that is asked to lead tries the store first, which also opens its connection. */
  #answerHello({ nonce, needsStore }: Hello, { from, route }: Inbound): void {
    const answer = (store: number): void => {
      const { lineage, leader = '' } = this.standing;
      const known = { generation: lineage.generation, group: lineage.group, knowsOfQuorum: true, leader };
      const reply = { type: 'helloReply', nonce, store, listedVoters: [], featureLevel: 0, ...known } as const;
      this.context.runtime.send(route, from, reply);
    };
    if (!needsStore || this.components.leader.isRetired) return void answer(0);
    if (this.#isTryingStore) return;
    this.#isTryingStore = true;
    this.context.askStore({ type: 'readHead' }, (outcome) => {
      this.#isTryingStore = false;
      answer(Number('value' in outcome));
    });
  }
}
