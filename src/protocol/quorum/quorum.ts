import { ForgeError } from '../core/errors.js';
import { bootstrapGeneration } from '../core/fencing.js';
import { ANYONE, type Message, type Route, streamTo } from '../core/network.js';
import type { Random } from '../core/random.js';
import { type Identity, type Machine, type Reply, Runtime, type Tick } from '../core/runtime.js';
import { ViewReplica } from '../membership/view/feed.js';
import { Raft } from '../raft/raft.js';
import { BLANK, type Stored } from '../raft/stored.js';
import { LeaderAnnouncements } from './announcements.js';
import { Bootstrap } from './bootstrap.js';
import type { Context } from './context.js';
import type { QuorumCommand, QuorumEffect, QuorumInput, QuorumStatus, Roster } from './io.js';
import { KnownLeader } from './known-leader.js';
import { KnownQuorum } from './known-quorum.js';
import { Leader } from './leader.js';
import { LeaderClient } from './leader-client.js';
import { LeaderContact } from './leader-contact.js';
import type { Hello, QuorumPayload, Request } from './messages.js';
import { firstSnapshot, Recoverer } from './recovery.js';
import type { RaftSettings } from './settings.js';

export interface QuorumOptions extends Identity {
  readonly settings: RaftSettings;
  /** Without one it can hold leases and read the roster, but never vote. */
  readonly hasDisk: boolean;
  readonly stored: Stored | undefined;
  readonly wallClockMs: number;
}

const BOOTSTRAP_PATIENCE_MS = 5000;

/** One node's part in the quorum, voter or not. It routes each input to the part that decides on it. */
export class Quorum implements Machine<QuorumInput, QuorumEffect> {
  readonly raft: Raft;
  readonly #context: Context;
  readonly #hasDisk: boolean;
  readonly #startedAtMs: number;
  readonly #announcements: LeaderAnnouncements;
  readonly #known: KnownQuorum;
  readonly #bootstrap: Bootstrap;
  readonly #recoverer: Recoverer;
  readonly #caller: LeaderClient;
  readonly #contact: LeaderContact;
  readonly #incumbent: Leader;
  readonly #leader = new KnownLeader((event) => this.#context.runtime.emit(event));
  readonly #presumedLeader = new KnownLeader(() => undefined);
  #group = BLANK;

  constructor(options: QuorumOptions, random: Random, nowMs: number) {
    const { cluster, id, boot, settings, hasDisk, stored } = options;
    if (stored && stored.hard.group !== BLANK && stored.hard.generation < settings.generation) {
      const problem = `This node's Raft store is of generation ${stored.hard.generation}, and "quorum.generation" is ${settings.generation}`;
      throw new ForgeError(
        'CONFIG_INVALID',
        `${problem}. To found the new generation, delete raft.mdb in its "dataDir". Otherwise lower the setting.`,
      );
    }
    const context: Context = {
      runtime: new Runtime({ cluster, id, boot }, random, nowMs),
      settings,
      view: new ViewReplica(),
    };
    this.#context = context;
    this.#hasDisk = hasDisk;
    this.#startedAtMs = nowMs;
    this.raft = new Raft(context, stored, () => this.#isAwake && !this.#incumbent.isRetired && this.#known.isVoter);
    this.#announcements = new LeaderAnnouncements(context);
    this.#caller = new LeaderClient(context, (leader, request) => this.#sendRequest(leader, request));
    this.#contact = new LeaderContact(context, this.#caller);
    this.#incumbent = new Leader(context, this.raft, this.#announcements, this.#contact);
    this.#known = new KnownQuorum(context, this.raft, this.#announcements, this.#contact);
    this.#recoverer = new Recoverer(context, {
      raft: this.raft,
      known: this.#known,
      announcements: this.#announcements,
      contact: this.#contact,
    });
    const generation = bootstrapGeneration(settings.generation, options.wallClockMs);
    this.#bootstrap = new Bootstrap(context, this.raft.replica.hard.store, {
      isBlank: () => this.#isAwake && !this.#known.knowsOfQuorum,
      found: (voters) => this.raft.found(generation, firstSnapshot(generation, settings.maxLeaseTtlMs, voters, [])),
    });
    context.runtime.every(settings.electionTimeoutMs, () => this.#warnIfStuck());
  }

  get wakeAtMs(): number {
    return this.#context.runtime.timers.nextMs;
  }

  status(): QuorumStatus {
    return this.#known.describe(this.#bootstrap);
  }

  roster(): Roster {
    return this.#announcements.roster.describe();
  }

  step(input: QuorumInput | Tick, nowMs: number): QuorumEffect[] {
    const { runtime } = this.#context;
    runtime.nowMs = nowMs;
    // Timers first: after a pause, a lease that has run out must end before anything is answered.
    runtime.timers.runDue(nowMs);
    this.#handle(input);
    this.#settle();
    return runtime.takeEffects();
  }

  get #isAwake(): boolean {
    const { runtime, view } = this.#context;
    return view.isAwakeAfter(runtime.nowMs - this.#startedAtMs);
  }

  #handle(input: QuorumInput | Tick): void {
    const { runtime, view } = this.#context;
    switch (input.type) {
      case 'received':
        this.#receive(input.message, input.route);
        break;
      case 'view':
        view.update(input, runtime.nowMs);
        this.#incumbent.office?.roster.viewChanged();
        break;
      case 'stored':
        this.raft.replica.stored();
        break;
      case 'storeFailed':
        this.raft.replica.storeFailed(input.problem);
        break;
      case 'command':
        runtime.obey(input.ticket, (reply) => this.#obey(input.command, reply));
    }
  }

  #receive({ cluster, from, boot, to, body }: Message<QuorumPayload>, route: Route): void {
    const { runtime, view } = this.#context;
    const { self } = runtime;
    if (!view.hasJoined || cluster !== self.cluster || from === self.id || (to !== self.id && to !== ANYONE)) return;
    switch (body.type) {
      case 'raft':
        if (this.#hasDisk) this.raft.receive(body, from, route);
        break;
      case 'request':
        this.#incumbent.serve(body, { from, boot }, (result) =>
          runtime.send(route, from, { type: 'response', caller: body.caller, serial: body.serial, result }),
        );
        break;
      case 'response':
        this.#caller.onResponse(body);
        break;
      case 'hello':
        this.#answerHello(body, from, route);
        break;
      case 'helloReply':
        if (body.boot !== self.boot) break;
        this.#bootstrap.onReply(body, from);
        this.#recoverer.onHelloReply(body, from);
        if (this.#incumbent.office?.term.isValid) this.#incumbent.office.voters.onHelloReply(body, from);
        break;
      case 'notice':
        this.#announcements.onNotice(body, from, route);
        break;
      case 'leaderBeat':
        if (this.#announcements.onBeat(body, from)) this.#contact.onBeat(body, route);
        break;
      case 'noticeRequest':
        if (this.#announcements.latest) this.#announcements.tell(route, from);
        break;
      case 'rosterRequest':
        this.#announcements.onRosterRequest(body, from, route);
        break;
      case 'rosterPage':
        this.#announcements.onRosterPage(body, from, route);
    }
  }

  #obey(command: QuorumCommand, reply: Reply): void {
    switch (command.type) {
      case 'status':
        reply({ value: this.status() });
        break;
      case 'roster':
        reply({ value: this.roster() });
        break;
      case 'recover':
        if (!this.#hasDisk)
          throw new ForgeError(
            'VOTER_CHANGE_REFUSED',
            'This node has no "dataDir", which a voter needs. Run this on one that has.',
          );
        this.#recoverer.recover(command, reply);
        break;
      case 'retire':
        this.#incumbent.retire(reply);
        break;
      case 'transfer':
        this.#caller.call({ ...command, awayFrom: this.#presumedLeader.id ?? '' }, reply);
        break;
      default:
        this.#caller.call(command, reply);
    }
  }

  #sendRequest(leader: string, request: Request): void {
    const { runtime, view } = this.#context;
    const { caller, serial } = request;
    const addr = view.addrOf(leader);
    if (leader === runtime.self.id)
      this.#incumbent.serve(request, { from: leader, boot: runtime.self.boot }, (result) =>
        this.#caller.onResponse({ type: 'response', caller, serial, result }),
      );
    else if (addr) runtime.send(streamTo(addr), leader, request);
  }

  #answerHello({ boot, needsStore }: Hello, from: string, route: Route): void {
    const { runtime, settings } = this.#context;
    const { replica } = this.raft;
    const offersStore = needsStore && this.#hasDisk;
    if (offersStore && replica.hard.promiseMs === 0) replica.update({ promiseMs: settings.electionTimeoutMs });
    replica.whenDurable(() => {
      const { generation, group, store } = replica.hard;
      const { knowsOfQuorum, isVoter, leader } = this.#known;
      runtime.send(route, from, {
        type: 'helloReply',
        boot,
        generation,
        group,
        store: offersStore ? store : 0,
        knowsOfQuorum,
        listedVoters: settings.voters,
        hearsLeader: isVoter && leader !== undefined,
      });
    });
  }

  #settle(): void {
    const { hard, ledger } = this.raft.replica;
    if (hard.group !== BLANK && !hard.isSuperseded && this.#known.generation > hard.generation) this.raft.supersede();
    this.#incumbent.review();
    this.#followLeader();
    this.#incumbent.review();
    if (ledger.roster.size > 0) this.#announcements.learnRoster(ledger.epoch, ledger.roster);
    this.#announcements.flush();
    this.raft.settle();
    // If it still leads, nobody could take over.
    if (this.#presumedLeader.id) this.#incumbent.succeeded();
  }

  #followLeader(): void {
    const {
      presumedLeader,
      isVoter,
      term,
      lineage: { group, generation },
    } = this.#known;
    // A superseded quorum hands out nothing more.
    if (group !== this.#group && generation === this.#known.generation)
      this.#context.runtime.perform({ type: 'tokenSource', origin: `raft ${group}`, generation });
    this.#group = group;
    if (this.#presumedLeader.learn(presumedLeader, term)) this.#caller.leaderChanged(presumedLeader);
    if (!isVoter) this.#contact.expect(presumedLeader ? group : undefined);
    this.#leader.learn(this.#known.leader, term);
  }

  #warnIfStuck(): void {
    const { runtime } = this.#context;
    const { lostStore, knowsOfQuorum } = this.#known;
    const isOverdue = !knowsOfQuorum && runtime.nowMs - this.#startedAtMs > BOOTSTRAP_PATIENCE_MS;
    const obstacle = isOverdue && this.#bootstrap.obstacle();
    if (lostStore) runtime.warn('VOTER_STORE_LOST', lostStore);
    else if (obstacle) runtime.warn('QUORUM_NOT_FOUNDED', obstacle);
  }
}
