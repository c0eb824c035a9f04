import { ForgeError } from '../core/errors.js';
import { bootstrapGeneration } from '../core/fencing.js';
import { ANYONE, type Inbound, type Received } from '../core/network.js';
import { type CallOf, type Cases, dispatch, type Handlers, handle, type Reply } from '../core/operations.js';
import type { Random } from '../core/random.js';
import { type Asked, type Identity, type Machine, Runtime, type Tick } from '../core/runtime.js';
import type { Done } from '../core/term.js';
import { ViewReplica } from '../membership/view/feed.js';
import type { RaftHost } from '../raft/host.js';
import { Raft } from '../raft/raft.js';
import { BLANK, type Stored } from '../raft/stored.js';
import type { Roster } from '../roster/operations.js';
import { LeaderAnnouncements } from './announcements.js';
import { Bootstrap } from './bootstrap.js';
import { Calls } from './calls.js';
import type { LogCommand } from './commands.js';
import { ClusterState } from './features.js';
import { HelloClient } from './hello.js';
import { type QuorumContext, type QuorumEffect, type QuorumInput, sendTo } from './io.js';
import { KnownLeader } from './known-leader.js';
import { KnownQuorum } from './known-quorum.js';
import { Leader } from './leader.js';
import { LeaderContact } from './leader-contact.js';
import { LeaderCrash } from './leader-crash.js';
import type { Hello, QuorumPayload } from './messages.js';
import type { LeaderCall, QUORUM_OPERATIONS, QuorumCall, QuorumStatus } from './operations.js';
import { OutdatedPeers } from './outdated-peers.js';
import { firstSnapshot, Recoverer } from './recovery.js';
import type { VoterSettings } from './settings.js';
import { Startup } from './startup.js';

export interface QuorumOptions extends Identity {
  readonly settings: VoterSettings;
  /** Without one it can hold leases and read the roster, but never vote. */
  readonly hasDisk: boolean;
  readonly stored: Stored<LogCommand> | undefined;
  readonly wallClockMs: number;
  /** Its port was drawn just now, so no earlier quorum can be looking for it there. */
  readonly hasNewAddress?: boolean;
  /** The session of this node's last process, if that is proved to be dead. */
  readonly deadSession?: string;
}

const BOOTSTRAP_PATIENCE_MS = 5000;

/** One node's part in the quorum, voter or not. It routes each input to the component that decides on it. */
export class Quorum implements Machine<QuorumInput, QuorumEffect> {
  readonly raft: Raft<LogCommand>;
  readonly state = new ClusterState();
  /** For reading only. */
  readonly view = new ViewReplica();
  readonly #context: QuorumContext;
  readonly #hasDisk: boolean;
  readonly #startup: Startup;
  readonly #announcements: LeaderAnnouncements;
  readonly #known: KnownQuorum;
  readonly #bootstrap: Bootstrap;
  readonly #calls: Calls;
  readonly #crash: LeaderCrash;
  readonly #outdated: OutdatedPeers;
  readonly #contact: LeaderContact;
  readonly #leader: Leader;
  readonly #knownLeader = new KnownLeader((event) => this.#context.runtime.emit(event));
  readonly #presumedLeader = new KnownLeader(() => undefined);
  readonly #handlers: Handlers<typeof QUORUM_OPERATIONS, 'quorum'>;
  readonly #readers: Cases<QuorumPayload, Inbound>;
  readonly #inputs: Cases<QuorumInput | Tick> = {
    tick: () => undefined,
    received: (received) => this.#receive(received),
    call: (asked) => this.#serve(asked),
    stored: () => this.raft.replica.stored(),
    storeFailed: ({ problem }) => this.raft.replica.storeFailed(problem),
    view: ({ update }) => {
      this.view.update(update, this.#context.runtime.nowMs);
      this.#leader.service?.features.viewChanged();
      this.#bootstrap.viewChanged();
      this.#crash.viewChanged();
    },
    streamEnded: ({ route, end }) => this.#crash.streamEnded(route.addr, end),
    outdatedPeer: ({ cluster, id }) => cluster === this.#context.runtime.self.cluster && this.#outdated.heard(id),
  };
  #group = BLANK;
  #rosterEpoch = 0;

  constructor(options: QuorumOptions, random: Random, nowMs: number) {
    const { cluster, id, boot, settings, hasDisk, stored } = options;
    if (stored && stored.hard.group !== BLANK && stored.hard.generation < settings.generation) {
      const problem = `This node's Raft store is of generation ${stored.hard.generation}, and "quorum.generation" is ${settings.generation}`;
      throw new ForgeError(
        'CONFIG_INVALID',
        `${problem}. To bootstrap the new generation, delete raft.mdb in its "dataDir". Otherwise lower the setting.`,
      );
    }
    const context: QuorumContext = {
      runtime: new Runtime({ cluster, id, boot }, random, nowMs),
      settings,
      view: this.view,
      state: this.state,
    };
    const { runtime } = context;
    const host: RaftHost<LogCommand> = {
      runtime,
      settings,
      stateMachine: this.state,
      send: (to, message) => sendTo(context, to, message),
      persist: (write) => runtime.perform({ type: 'store', write }),
      mayCampaign: () => this.#startup.isAwake && !this.#leader.isRetired && this.#known.isVoter,
      isReluctant: () => this.view.isCordoned(id),
    };
    this.#context = context;
    this.#hasDisk = hasDisk;
    this.raft = new Raft(host, stored);
    const { raft } = this;
    const hellos = new HelloClient(context);
    const announcements = new LeaderAnnouncements(context);
    this.#announcements = announcements;
    this.#startup = new Startup(context, raft.replica, options.hasNewAddress === true);
    this.#outdated = new OutdatedPeers(context);
    this.#crash = new LeaderCrash(context, raft, hellos);
    this.#calls = new Calls(
      context,
      hellos,
      () => this.#known.voters,
      (request, caller) => this.#leader.serve(request, caller),
    );
    this.#contact = new LeaderContact(context, this.#calls);
    this.#leader = new Leader(context, raft, announcements, this.#contact, hellos);
    this.#known = new KnownQuorum(context, raft, announcements, this.#contact);
    const [known, contact] = [this.#known, this.#contact];
    const recoverer = new Recoverer(context, { raft, known, announcements, contact, hellos, outdated: this.#outdated });
    const generation = bootstrapGeneration(settings.generation, options.wallClockMs);
    this.#bootstrap = new Bootstrap(context, hellos, raft.replica.hard.store, {
      isBlank: () => this.#startup.isAwake && !this.#known.knowsOfQuorum && !this.#outdated.problem,
      bootstrap: (configuration) =>
        raft.bootstrap(generation, firstSnapshot(generation, settings.maxLeaseTtlMs, configuration, [])),
    });
    this.#handlers = {
      quorumStatus: () => this.status(),
      roster: () => this.roster(),
      retire: () => (reply) => this.#leader.retire(reply),
      transfer: (input) => (reply: Reply<Done>) => {
        const awayFrom = this.#presumedLeader.id ?? '';
        this.#calls.call({ type: 'transferLeadership', id: input.id ?? '', awayFrom }, reply as Reply);
      },
      startRecovery: (request) => (reply) => {
        const message = 'This node has no "dataDir", which a voter needs. Run this on one that has.';
        if (hasDisk) recoverer.recover(request, reply);
        else reply({ failure: { code: 'VOTER_CHANGE_REFUSED', message } });
      },
    };
    this.#readers = {
      ...announcements.readers,
      ...this.#calls.readers,
      raft: (message, { from, route }) =>
        hasDisk && raft.receive(message, from, (answer) => runtime.send(route, from, answer)),
      handover: (handover) => this.#leader.inheritance.receive(handover, raft.replica.hard, runtime.nowMs),
      hello: (hello, source) => this.#answerHello(hello, source),
      helloReply: (reply) => hellos.onReply(reply),
      leaderBeat: (beat, { from, route }) => announcements.onBeat(beat, from) && contact.onBeat(beat, route),
    };
    runtime.every(settings.electionTimeoutMs, () => {
      this.#warnIfStuck();
      this.#calls.route.review(false);
    });
    if (options.deadSession) this.#releaseSession(options.deadSession);
  }

  get wakeAtMs(): number {
    return this.#context.runtime.timers.nextMs;
  }

  status(): QuorumStatus {
    const { knowsOfQuorum, lostStore } = this.#known;
    const obstacle = knowsOfQuorum || lostStore ? undefined : this.#bootstrap.obstacle();
    return this.#known.describe([this.#outdated.problem ?? obstacle, this.#calls.route.problem]);
  }

  roster(): Roster {
    return this.#announcements.roster.describe();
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
    const isForUs = cluster === self.cluster && from !== self.id && (to === self.id || to === ANYONE);
    if (isForUs) this.#outdated.upgraded(from);
    if (isForUs && this.view.hasJoined) handle(this.#readers, body, { from, boot, to, route });
  }

  /** What this node has no handler for is the leader's. */
  #serve({ callId, call }: Asked<QuorumCall>): void {
    const reply = this.#context.runtime.replyTo(callId);
    if (call.type === 'renew') this.#startup.holderRenews();
    if (call.type in this.#handlers)
      dispatch(this.#handlers, call as CallOf<typeof QUORUM_OPERATIONS, 'quorum'>, reply);
    else this.#calls.call(call as LeaderCall, reply);
  }

  /** Asks until it is done, or until the leases have run out by themselves. */
  #releaseSession(session: string): void {
    const { runtime, settings } = this.#context;
    this.#calls.call({ type: 'releaseSession', session }, (outcome) => {
      if ('failure' in outcome && this.#startup.uptimeMs < settings.maxLeaseTtlMs)
        runtime.afterAbout(settings.heartbeatMs, () => this.#releaseSession(session));
    });
  }

  #answerHello({ nonce, needsStore }: Hello, { from, route }: Inbound): void {
    const { runtime, settings } = this.#context;
    const { replica } = this.raft;
    const offersStore = needsStore && this.#hasDisk;
    if (offersStore && replica.hard.promiseMs === 0) replica.update({ promiseMs: settings.electionTimeoutMs });
    replica.whenDurable(() => {
      const { generation, group, store } = replica.hard;
      const { knowsOfQuorum, isVoter, leader } = this.#known;
      runtime.send(route, from, {
        type: 'helloReply',
        nonce,
        generation,
        group,
        store: offersStore ? store : 0,
        knowsOfQuorum,
        listedVoters: settings.voters,
        featureLevel: settings.featureLevel,
        leader: (isVoter && leader) || '',
      });
    });
  }

  #settle(): void {
    const { hard } = this.raft.replica;
    const { roster } = this.state;
    if (hard.group !== BLANK && !hard.isSuperseded && this.#known.generation > hard.generation) this.raft.supersede();
    // Not before it would have heard of a recovery.
    if (this.#startup.hasMissedNothing || this.#announcements.latest) this.raft.leadIfSoleVoter();
    this.#leader.review();
    this.#followLeader();
    this.#leader.review();
    if (roster.members.size > 0) this.#announcements.learnRoster(roster.epoch, roster.members);
    // So that a restarted voter can show the roster before there is a leader.
    if (roster.epoch !== this.#rosterEpoch) this.raft.replica.persistCommitIndex();
    this.#rosterEpoch = roster.epoch;
    this.#announcements.flush();
    this.raft.settle();
    // If it still leads, nobody could take over, and the releases that it has answered must be stored first.
    const { commitIndex, log } = this.raft.replica;
    if (this.#presumedLeader.id && (!this.raft.leadership || commitIndex === log.lastIndex)) this.#leader.succeeded();
  }

  #followLeader(): void {
    const { presumedLeader, isVoter, term, lineage } = this.#known;
    const { group, generation } = lineage;
    // A superseded quorum hands out nothing more.
    if (group !== this.#group && generation === this.#known.generation)
      this.#context.runtime.perform({ type: 'tokenSource', origin: `raft ${group}`, generation });
    this.#group = group;
    if (this.#presumedLeader.learn(presumedLeader, term)) this.#calls.route.presume(presumedLeader);
    if (!isVoter) this.#contact.expect(presumedLeader ? group : undefined);
    this.#knownLeader.learn(this.#known.namedLeader, term);
  }

  #warnIfStuck(): void {
    const { runtime } = this.#context;
    const { lostStore, knowsOfQuorum } = this.#known;
    const isOverdue = !knowsOfQuorum && this.#startup.uptimeMs > BOOTSTRAP_PATIENCE_MS;
    const obstacle = isOverdue && (this.#outdated.problem ?? this.#bootstrap.obstacle());
    if (lostStore) runtime.warn('VOTER_STORE_LOST', lostStore);
    else if (obstacle) runtime.warn('QUORUM_NOT_FOUNDED', obstacle);
  }
}
