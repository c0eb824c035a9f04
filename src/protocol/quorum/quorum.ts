import { ForgeError } from '../errors.js';
import { ANYONE, type Message, type Route, streamTo } from '../network.js';
import type { Random } from '../random.js';
import { type Identity, type Machine, type Reply, Runtime, type Tick } from '../runtime.js';
import { Bulletins } from './bulletins.js';
import { Caller } from './caller.js';
import type { Context } from './context.js';
import { Directory } from './directory.js';
import { foundingGeneration } from './fencing.js';
import { Founding } from './founding.js';
import { Incumbent } from './incumbent.js';
import type { QuorumCommand, QuorumEffect, QuorumInput, QuorumStatus, Roster } from './io.js';
import { KnownLeader } from './known-leader.js';
import { LeaderContact } from './leader-contact.js';
import type { Hello, QuorumPayload, Request } from './messages.js';
import { Raft } from './raft/raft.js';
import { BLANK, type Stored } from './raft/stored.js';
import { genesis, Recoverer } from './recovery.js';
import type { RaftSettings } from './settings.js';
import { Standing } from './standing.js';

export interface QuorumOptions extends Identity {
  readonly settings: RaftSettings;
  /** Without one it can hold leases and read the roster, but never vote. */
  readonly hasDisk: boolean;
  readonly stored: Stored | undefined;
  readonly wallClockMs: number;
}

const FOUNDING_PATIENCE_MS = 5000;

/** One node's part in the quorum, voter or not. It routes each input to the part that decides on it. */
export class Quorum implements Machine<QuorumInput, QuorumEffect> {
  readonly raft: Raft;
  readonly #context: Context;
  readonly #hasDisk: boolean;
  readonly #startedAtMs: number;
  readonly #bulletins: Bulletins;
  readonly #standing: Standing;
  readonly #founding: Founding;
  readonly #recoverer: Recoverer;
  readonly #caller: Caller;
  readonly #contact: LeaderContact;
  readonly #incumbent: Incumbent;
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
      directory: new Directory(),
    };
    this.#context = context;
    this.#hasDisk = hasDisk;
    this.#startedAtMs = nowMs;
    this.raft = new Raft(context, stored, () => this.#isAwake && !this.#incumbent.isRetired && this.#standing.isVoter);
    this.#bulletins = new Bulletins(context);
    this.#caller = new Caller(context, (leader, request) => this.#sendRequest(leader, request));
    this.#contact = new LeaderContact(context, this.#caller);
    this.#incumbent = new Incumbent(context, this.raft, this.#bulletins, this.#contact);
    this.#standing = new Standing(context, this.raft, this.#bulletins, this.#contact);
    this.#recoverer = new Recoverer(context, {
      raft: this.raft,
      standing: this.#standing,
      bulletins: this.#bulletins,
      contact: this.#contact,
    });
    const generation = foundingGeneration(settings.generation, options.wallClockMs);
    this.#founding = new Founding(context, this.raft.replica.hard.store, {
      isBlank: () => this.#isAwake && !this.#standing.knowsOfQuorum,
      found: (voters) => this.raft.found(generation, genesis(generation, settings.maxLeaseTtlMs, voters, [])),
    });
    context.runtime.every(settings.electionTimeoutMs, () => this.#warnIfStuck());
  }

  get wakeAtMs(): number {
    return this.#context.runtime.timers.nextMs;
  }

  status(): QuorumStatus {
    return this.#standing.describe(this.#founding);
  }

  roster(): Roster {
    return this.#bulletins.roster.describe();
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
    const { runtime, directory } = this.#context;
    return directory.isAwakeAfter(runtime.nowMs - this.#startedAtMs);
  }

  #handle(input: QuorumInput | Tick): void {
    const { runtime, directory } = this.#context;
    switch (input.type) {
      case 'received':
        this.#receive(input.message, input.route);
        break;
      case 'view':
        directory.update(input, runtime.nowMs);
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
    const { runtime, directory } = this.#context;
    const { self } = runtime;
    if (!directory.hasJoined || cluster !== self.cluster || from === self.id || (to !== self.id && to !== ANYONE))
      return;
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
        this.#founding.onReply(body, from);
        this.#recoverer.onHelloReply(body, from);
        if (this.#incumbent.office?.tenure.isValid) this.#incumbent.office.voters.onHelloReply(body, from);
        break;
      case 'notice':
        this.#bulletins.onNotice(body, from, route);
        break;
      case 'leaderBeat':
        if (this.#bulletins.onBeat(body, from)) this.#contact.onBeat(body, route);
        break;
      case 'noticeRequest':
        if (this.#bulletins.latest) this.#bulletins.tell(route, from);
        break;
      case 'rosterRequest':
        this.#bulletins.onRosterRequest(body, from, route);
        break;
      case 'rosterPage':
        this.#bulletins.onRosterPage(body, from, route);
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
    const { runtime, directory } = this.#context;
    const { caller, serial } = request;
    const addr = directory.addrOf(leader);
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
      const { knowsOfQuorum, isVoter, leader } = this.#standing;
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
    if (hard.group !== BLANK && !hard.isSuperseded && this.#standing.generation > hard.generation)
      this.raft.supersede();
    this.#incumbent.review();
    this.#followLeader();
    this.#incumbent.review();
    if (ledger.roster.size > 0) this.#bulletins.learnRoster(ledger.epoch, ledger.roster);
    this.#bulletins.flush();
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
    } = this.#standing;
    // A superseded quorum hands out nothing more.
    if (group !== this.#group && generation === this.#standing.generation)
      this.#context.runtime.perform({ type: 'tokenSource', origin: `raft ${group}`, generation });
    this.#group = group;
    if (this.#presumedLeader.learn(presumedLeader, term)) this.#caller.leaderChanged(presumedLeader);
    if (!isVoter) this.#contact.expect(presumedLeader ? group : undefined);
    this.#leader.learn(this.#standing.leader, term);
  }

  #warnIfStuck(): void {
    const { runtime } = this.#context;
    const { lostStore, knowsOfQuorum } = this.#standing;
    const isOverdue = !knowsOfQuorum && runtime.nowMs - this.#startedAtMs > FOUNDING_PATIENCE_MS;
    const obstacle = isOverdue && this.#founding.obstacle();
    if (lostStore) runtime.warn('VOTER_STORE_LOST', lostStore);
    else if (obstacle) runtime.warn('QUORUM_NOT_FOUNDED', obstacle);
  }
}
