import { ANYONE, type Inbound, type Received } from '../core/network.js';
import { type CallOf, type Cases, dispatch, type Handlers, handle, type Reply } from '../core/operations.js';
import { PendingRequests } from '../core/pending-requests.js';
import type { Random } from '../core/random.js';
import { type Asked, type Identity, type Machine, Runtime, type Tick } from '../core/runtime.js';
import type { Done } from '../core/term.js';
import { ViewReplica } from '../membership/view/feed.js';
import type { Roster } from '../roster/operations.js';
import { LeaderAnnouncements } from './announcements.js';
import type { BackEnd, QuorumComponents } from './back-end.js';
import { Calls } from './calls.js';
import { WallClocks } from './clocks.js';
import { ClusterState } from './features.js';
import { HelloClient } from './hello.js';
import type { QuorumContext, QuorumEffect, QuorumInput } from './io.js';
import { KnownLeader } from './known-leader.js';
import { Leader } from './leader.js';
import { LeaderContact } from './leader-contact.js';
import type { QuorumPayload } from './messages.js';
import type { LeaderCall, QUORUM_OPERATIONS, QuorumCall, QuorumStatus } from './operations.js';
import { OutdatedPeers } from './outdated-peers.js';
import type { QuorumSettings } from './settings.js';

export interface QuorumOptions<Settings extends QuorumSettings = QuorumSettings> extends Identity {
  readonly settings: Settings;
  wallClockMs(): number;
  /** The session of this node's last process, if that is proved to be dead. */
  readonly deadSession?: string;
}

/** One node's part in the quorum, on any back end. It routes each input to the component that decides on it. */
export class Quorum<Own extends BackEnd = BackEnd, Settings extends QuorumSettings = QuorumSettings>
  implements Machine<QuorumInput, QuorumEffect>
{
  readonly backEnd: Own;
  readonly state = new ClusterState();
  /** For reading only. */
  readonly view = new ViewReplica();
  readonly #context: QuorumContext<Settings>;
  readonly #components: QuorumComponents;
  readonly #storeRequests: PendingRequests<Reply>;
  readonly #knownLeader = new KnownLeader((event) => this.#context.runtime.emit(event));
  readonly #presumedLeader = new KnownLeader(() => undefined);
  readonly #handlers: Handlers<typeof QUORUM_OPERATIONS, 'quorum'>;
  readonly #readers: Cases<QuorumPayload, Inbound>;
  readonly #inputs: Cases<QuorumInput | Tick> = {
    tick: () => undefined,
    received: (received) => this.#receive(received),
    call: (asked) => this.#serve(asked),
    storeAnswered: ({ serial, outcome }) => this.#storeRequests.take(serial)?.(outcome),
    view: (change) => {
      this.view.update(change.update, this.#context.runtime.nowMs);
      this.#components.leader.service?.features.viewChanged();
      this.backEnd.observe(change);
    },
    streamEnded: (ended) => this.backEnd.observe(ended),
    outdatedPeer: (peer) => peer.cluster === this.#context.runtime.self.cluster && this.backEnd.observe(peer),
  };

  constructor(
    { cluster, id, boot, settings, deadSession, wallClockMs }: QuorumOptions<Settings>,
    random: Random,
    nowMs: number,
    startBackEnd: (context: QuorumContext<Settings>, components: QuorumComponents) => Own,
  ) {
    const runtime: QuorumContext['runtime'] = new Runtime({ cluster, id, boot }, random, nowMs);
    const askStore: QuorumContext['askStore'] = (request, reply) =>
      runtime.perform({ type: 'askStore', serial: this.#storeRequests.open(reply as Reply, Infinity), request });
    const context = { runtime, settings, view: this.view, state: this.state, wallClockMs, askStore };
    const hellos = new HelloClient(context);
    const announcements = new LeaderAnnouncements(context, () => this.backEnd.standing.progress);
    const calls: Calls = new Calls(
      context,
      hellos,
      { relays: () => this.backEnd.standing.relays, problem: () => this.status().problems[0] },
      (request, caller) => leader.serve(request, caller),
    );
    const contact = new LeaderContact(context, calls);
    const clocks = new WallClocks(context);
    const leader = new Leader(context, announcements, contact, clocks);
    this.#context = context;
    this.#storeRequests = new PendingRequests(runtime);
    this.#components = { hellos, announcements, calls, contact, leader, outdated: new OutdatedPeers(context) };
    this.backEnd = startBackEnd(context, this.#components);
    this.#handlers = {
      quorumStatus: () => this.status(),
      roster: () => this.roster(),
      transfer: (input) => (reply: Reply<Done>) => {
        const awayFrom = this.#presumedLeader.id ?? '';
        calls.call({ type: 'transferLeadership', id: input.id ?? '', awayFrom }, reply as Reply);
      },
      ...this.backEnd.handlers,
    };
    this.#readers = {
      ...announcements.readers,
      ...calls.readers,
      ...clocks.readers,
      ...this.backEnd.readers,
      helloReply: (reply) => hellos.onReply(reply),
      leaderBeat: (beat, { from, route }) => announcements.onBeat(beat, from) && contact.onBeat(beat, route),
    };
    runtime.every(settings.electionTimeoutMs, () => calls.route.review(false));
    if (deadSession) this.#releaseSession(deadSession, nowMs + settings.maxLeaseTtlMs);
  }

  get wakeAtMs(): number {
    return this.#context.runtime.timers.nextMs;
  }

  status(): QuorumStatus {
    return this.backEnd.status();
  }

  roster(): Roster {
    return this.#components.announcements.roster.describe();
  }

  step(input: QuorumInput | Tick, nowMs: number): QuorumEffect[] {
    const { runtime } = this.#context;
    runtime.nowMs = nowMs;
    // Timers first: after a pause, a lease that has run out must end before anything is answered.
    runtime.timers.runDue(nowMs);
    handle(this.#inputs, input);
    this.#settle();
    return runtime.takeEffects();
  }

  #receive({ message: { cluster, from, boot, to, body }, route }: Received<QuorumPayload>): void {
    const { self } = this.#context.runtime;
    if (cluster !== self.cluster || from === self.id || (to !== self.id && to !== ANYONE)) return;
    this.#components.outdated.upgraded(from);
    if (this.view.hasJoined && this.backEnd.admits(body)) handle(this.#readers, body, { from, boot, to, route });
  }

  /** What this node has no handler for is the leader's. */
  #serve({ callId, call }: Asked<QuorumCall>): void {
    const reply = this.#context.runtime.replyTo(callId);
    if (call.type === 'renew') this.backEnd.observe({ type: 'holderRenews' });
    if (call.type in this.#handlers)
      dispatch(this.#handlers, call as CallOf<typeof QUORUM_OPERATIONS, 'quorum'>, reply);
    else this.#components.calls.call(call as LeaderCall, reply);
  }

  /** Asks until it is done, or until the leases have run out by themselves. */
  #releaseSession(session: string, untilMs: number): void {
    const { runtime, settings } = this.#context;
    this.#components.calls.call({ type: 'releaseSession', session }, (outcome) => {
      if ('failure' in outcome && runtime.nowMs < untilMs)
        runtime.afterAbout(settings.heartbeatMs, () => this.#releaseSession(session, untilMs));
    });
  }

  #settle(): void {
    const { announcements, calls, contact } = this.#components;
    const { backEnd } = this;
    const { standing } = backEnd;
    backEnd.review();
    const { presumedLeader, term } = standing;
    if (this.#presumedLeader.learn(presumedLeader, term)) {
      calls.route.presume(presumedLeader);
      // This node may have served those calls itself.
      backEnd.review();
    }
    if (!standing.isVoter) contact.expect(presumedLeader ? standing.lineage.group : undefined);
    this.#knownLeader.learn(standing.namedLeader, term);
    const { roster } = this.state;
    if (roster.members.size > 0) announcements.learnRoster(roster.epoch, roster.members);
    announcements.flush();
    backEnd.settle();
  }
}
