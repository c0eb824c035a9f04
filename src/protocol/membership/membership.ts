import type { Random } from '../random.js';
import { type Machine, Runtime, STALL_MS, type Tick } from '../runtime.js';
import { byId } from '../text.js';
import { obey } from './commands.js';
import { Contacts } from './contacts.js';
import type { Context } from './context.js';
import { Inbox } from './inbox.js';
import type { MembershipEffect, MembershipInput, MembershipOptions } from './io.js';
import { type DetectorFigures, describeFigures, listMembers, type Member } from './listing.js';
import { assemble, type Parts } from './parts.js';
import { type Cordon, isLive, type MemberRecord, NO_REPORTS } from './record.js';
import { warnOfRefusal } from './refusals.js';
import { describeChange, isVisibleChange } from './status.js';
import { Table } from './table.js';

/** Nodes that start together each get a view from before the others came, so the first round is early. */
const FIRST_ROUND_MS = 150;

/** One node's membership protocol. It routes each input to the part that decides on it. */
export class Membership implements Machine<MembershipInput, MembershipEffect> {
  readonly #context: Context;
  readonly #parts: Parts;
  readonly #inbox: Inbox;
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
    this.#inbox = new Inbox(this.#context, this.#parts);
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
        this.#inbox.receive(input.message, input.route);
        break;
      case 'streamEnded':
        if (input.route.lane === 'probe') watches.streamEnded(input.route.addr, input.end);
        if (!input.route.lane) dialler.note((seeds) => seeds.streamEnded(input.route.addr, input.end));
        if (input.end === 'refused') this.#parts.health.refused(input.route.addr);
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
    const { prober, watches, suspicions, readiness, sweep } = this.#parts;
    sweep.cancel();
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
    this.#parts.relay.recordChanged(id, before, after);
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
