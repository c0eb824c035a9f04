import { ANYONE, type Message, type Route } from '../network.js';
import type { Random } from '../random.js';
import { type Machine, Runtime, type Tick } from '../runtime.js';
import { byId, quote } from '../text.js';
import { obey } from './commands.js';
import { Contacts } from './contacts.js';
import type { Context } from './context.js';
import type { MembershipEffect, MembershipInput, MembershipOptions } from './io.js';
import { type DetectorFigures, describeFigures, listMembers, type Member } from './listing.js';
import type { MembershipBody } from './messages.js';
import { assemble, type Parts } from './parts.js';
import { type Cordon, isLive, type MemberRecord, NO_REPORTS } from './record.js';
import { warnOfRefusal } from './refusals.js';
import { describeChange, isVisibleChange } from './status.js';
import { Table } from './table.js';

/** A timer later than this means that this node itself stood still. */
const STALL_MS = 300;
/** Nodes that start together each get a view from before the others came, so the first round is early. */
const FIRST_ROUND_MS = 150;

/** One node's membership protocol. It routes each input to the part that decides on it. */
export class Membership implements Machine<MembershipInput, MembershipEffect> {
  readonly #context: Context;
  readonly #parts: Parts;
  #isUnsaved = false;
  #isAlone = false;
  #hasLeft = false;

  /** Its first effects come with the first step. */
  constructor(options: MembershipOptions, random: Random, nowMs: number) {
    const { cluster, id, boot, addr, tags, ready, settings, saved } = options;
    const table = new Table(id, settings.detector.watchers, {
      recordChanged: (changedId, before, after) => this.#recordChanged(changedId, before, after),
      cordonChanged: (before, after) => this.#cordonChanged(before, after),
    });
    this.#context = {
      runtime: new Runtime({ cluster, id, boot }, random, nowMs),
      settings,
      table,
      contacts: new Contacts(),
    };
    this.#parts = assemble(this.#context, options);
    for (const cordon of saved.cordons) table.mergeCordon(cordon);
    const incarnation = Math.min(saved.incarnation + 1, Number.MAX_SAFE_INTEGER);
    table.merge({ id, addr, incarnation, status: 'ALIVE', boot, ready, tags, reports: NO_REPORTS, verdict: undefined });
  }

  get wakeAtMs(): number {
    return this.#hasLeft ? Number.POSITIVE_INFINITY : this.#context.runtime.timers.nextMs;
  }

  /** For reading only. */
  get table(): Pick<Table, 'get' | 'records' | 'cordons' | 'watchersOf' | 'digest' | 'size' | 'liveCount'> {
    return this.#context.table;
  }

  members(nowMs: number): Member[] {
    return listMembers(this.#context, nowMs);
  }

  detectorFigures(nowMs: number): DetectorFigures[] {
    const ids = [...this.#context.contacts.keys()];
    return ids.map((id) => describeFigures(this.#context, this.#parts.watches, id, nowMs)).sort(byId);
  }

  step(input: MembershipInput | Tick, nowMs: number): MembershipEffect[] {
    const { runtime } = this.#context;
    const lateMs = nowMs - Math.max(this.wakeAtMs, runtime.nowMs);
    runtime.nowMs = nowMs;
    if (this.#hasLeft) return this.#refuse(input);
    if (lateMs > STALL_MS) this.#stalled(lateMs);
    this.#handle(input);
    if (!this.#hasLeft) {
      runtime.timers.runDue(nowMs);
      this.#settle();
    }
    return runtime.takeEffects();
  }

  #refuse(input: MembershipInput | Tick): MembershipEffect[] {
    if (input.type !== 'command') return [];
    const failure = { code: 'STOPPED', message: 'This node has left the cluster. Start a new one.' } as const;
    return [{ type: 'answer', ticket: input.ticket, outcome: { failure } }];
  }

  #handle(input: MembershipInput | Tick): void {
    const { watches, dialler, assessor } = this.#parts;
    switch (input.type) {
      case 'received':
        this.#receive(input.message, input.route);
        break;
      case 'streamEnded':
        watches.streamEnded(input.addr, input.end);
        dialler.note((seeds) => seeds.streamEnded(input.addr, input.end));
        break;
      case 'refused':
        warnOfRefusal(this.#context.runtime, input.cause, input.addr);
        if (input.cause === 'unauthenticated') this.#parts.witness.refusedStranger(input.addr);
        break;
      case 'hostSeen':
        this.#parts.readiness.hostSeen(input.beats);
        break;
      case 'resolved':
        dialler.resolved(input.seed, input.addrs);
        break;
      case 'assessed':
        assessor.assessed(input.tick, input.phis);
        break;
      case 'networkReset':
        this.#startAfresh();
        break;
      case 'command':
        this.#context.runtime.obey(input.ticket, (reply) => obey(this.#context, this.#parts, input.command, reply));
        break;
    }
  }

  #receive(message: Message<MembershipBody>, route: Route): void {
    const { runtime } = this.#context;
    const { ownRecord, relay } = this.#parts;
    const { cluster, from, boot, to, body } = message;
    if (cluster !== runtime.self.cluster) {
      this.#turnAway(message, route);
    } else if (from === runtime.self.id && boot === runtime.self.boot) {
      this.#heardSelf(body, route);
    } else if (to === runtime.self.id || to === ANYONE) {
      relay.heardSomeone();
      if (body.type === 'ping' || (body.type === 'digest' && !body.isReply)) ownRecord.reached();
      this.#dispatch(message, route);
      this.#heardFrom(message, route);
    }
  }

  #dispatch(message: Message<MembershipBody>, route: Route): void {
    const { prober, rounds, intake, exchange, dialler } = this.#parts;
    const { from, body } = message;
    switch (body.type) {
      case 'ping':
        prober.onPing(body, from, route);
        break;
      case 'pingFor':
        prober.onPingFor(body, from, route);
        break;
      case 'ack':
        prober.onAck(body);
        break;
      case 'digest':
        rounds.onDigest(body, message, route);
        if (body.hash === this.#context.table.digest) intake.digestMatched();
        if (body.isReply) dialler.note((seeds) => seeds.answered(route.addr, from));
        break;
      case 'query':
        this.#parts.canvass.onQuery(body, from, route);
        break;
      case 'queryReply':
        this.#parts.canvass.onReply(body);
        break;
      case 'news':
        intake.read(body, route, from);
        break;
      case 'gossipRequest':
        intake.read(body, route, from);
        exchange.onRequest(body, route, from);
        break;
      case 'gossipResponse':
        intake.read(body, route, from);
        if (body.isLast) dialler.note((seeds) => seeds.answered(route.addr, from));
        else dialler.viewArriving();
        break;
    }
  }

  /** Whoever hears from an accused member tells it the rumour, since only the member can refute it. */
  #heardFrom({ from, boot, body }: Message<MembershipBody>, route: Route): void {
    const { runtime, table, contacts } = this.#context;
    const sender = table.get(from);
    if (!sender || from === runtime.self.id) return;
    if (sender.boot === boot) contacts.of(from).heard(route.via, runtime.nowMs);
    // Never in answer to news, or two nodes that will not refute could tell each other for ever.
    const isAccused = sender.boot !== boot || (sender.status !== 'ALIVE' && sender.verdict !== 'left');
    if (isAccused && body.type !== 'news') this.#parts.relay.tell(route, from, sender);
  }

  /** A node may list itself as a seed, or ping its own earlier boot at the same address. */
  #heardSelf(body: MembershipBody, route: Route): void {
    const { ownRecord, dialler, rounds } = this.#parts;
    const { id } = this.#context.runtime.self;
    if (body.type === 'ping') ownRecord.heardOwnPing();
    else if (body.type === 'digest' && body.isReply) dialler.note((seeds) => seeds.answered(route.addr, id));
    else rounds.offer(route, id, true);
  }

  #turnAway({ cluster, from, body }: Message<MembershipBody>, route: Route): void {
    const { runtime } = this.#context;
    if (body.type === 'wrongCluster') {
      this.#parts.dialler.note((seeds) => seeds.wrongCluster(route.addr, cluster));
    } else {
      runtime.send(route, from, { type: 'wrongCluster' });
      const theirs = `${quote(from)} at ${route.addr} is in the cluster ${quote(cluster)}`;
      runtime.warn(
        'WRONG_CLUSTER',
        `${theirs} and was turned away. If it belongs here, set its "cluster" to ${quote(runtime.self.cluster)}.`,
      );
    }
  }

  /** After a pause, timers fire before the queued packets are read. What this node missed is no evidence. */
  #stalled(lateMs: number): void {
    const { runtime, settings } = this.#context;
    runtime.warn(
      'OWN_STALL',
      `This node stood still for at least ${Math.round(lateMs)} ms. Look for a pause, swapping or a starved CPU.`,
    );
    this.#parts.witness.stalled(lateMs);
    // What it was about to pass on, and what waits in its sockets, may have been reaped elsewhere by now.
    if (lateMs > settings.reapAfterMs) {
      this.#parts.relay.discard();
      this.#parts.intake.expectBacklog();
    }
    this.#startAfresh();
  }

  #startAfresh(): void {
    const { prober, watches, suspicions, readiness } = this.#parts;
    prober.startAfresh();
    watches.startAfresh();
    suspicions.startAfresh();
    readiness.startAfresh();
  }

  /** Does once for a whole step what need not be done for each change in it. */
  #settle(): void {
    const { runtime, table } = this.#context;
    const { ownRecord, watches, strangers, relay, intake, dialler, rounds, remembered } = this.#parts;
    if (ownRecord.isAnnounced) watches.followRings();
    strangers.probeWaiting();
    relay.flush();
    if (!dialler.hasJoined && ownRecord.isAnnounced && intake.hasReadView && table.liveCount > 1) {
      dialler.joined();
      runtime.emit({ event: 'joined' });
      runtime.afterAbout(FIRST_ROUND_MS, () => rounds.run());
    }
    if (!dialler.hasJoined && dialler.isAlone !== this.#isAlone) {
      this.#isAlone = dialler.isAlone;
      runtime.perform({ type: 'alone', isAlone: this.#isAlone });
    }
    if (this.#isUnsaved) {
      this.#isUnsaved = false;
      const state = {
        incarnation: table.self.incarnation,
        cordons: table.cordons(),
        peers: remembered.all(),
        cordonedPeers: this.#parts.cordons.cordonedPeers(),
      };
      runtime.perform({ type: 'persist', state });
    }
  }

  #recordChanged(id: string, before: MemberRecord | undefined, after: MemberRecord | undefined): void {
    const { runtime, table, contacts } = this.#context;
    const { graveyard, suspicions, watches, remembered } = this.#parts;
    graveyard.recordChanged(id, before, after);
    suspicions.recordChanged(id, before, after);
    this.#parts.casebook.recordChanged(id, after, runtime.nowMs);
    if (id === runtime.self.id) this.#hasLeft = !isLive(after);
    if (before && after) watches.recordChanged(before, after);
    if (after && (id === runtime.self.id || remembered.recordChanged(after))) this.#isUnsaved = true;

    const seenBefore = before?.verdict === 'forgotten' ? undefined : before;
    if (after && after.verdict !== 'forgotten') {
      if (!seenBefore || isVisibleChange(seenBefore, after))
        runtime.emit(describeChange(seenBefore, after, table.isCordoned(id)));
    } else {
      contacts.delete(id);
      if (seenBefore) runtime.emit({ event: 'reaped', id });
    }
  }

  #cordonChanged(before: Cordon | undefined, { id, cordoned, reason }: Cordon): void {
    const { runtime, table } = this.#context;
    const record = table.visible(id);
    this.#isUnsaved = true;
    if (!cordoned && before?.cordoned && record?.status === 'DEAD') this.#parts.graveyard.beginWait(id);
    if (record && (cordoned !== (before?.cordoned ?? false) || reason !== (before?.reason ?? ''))) {
      runtime.emit(describeChange(record, record, cordoned));
    }
  }
}
