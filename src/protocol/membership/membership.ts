import { ANYONE, streamTo } from '../core/network.js';
import { type Cases, dispatch, handle } from '../core/operations.js';
import type { Random } from '../core/random.js';
import { type Machine, Runtime, STALL_MS, type Tick } from '../core/runtime.js';
import { Components } from './components.js';
import { membershipHandlers } from './handlers.js';
import { inboxOf, warnOfDrop } from './inbox.js';
import type { FullContext, MembershipBody, MembershipEffect, MembershipInput, MembershipOptions } from './io.js';
import { Contacts } from './view/contacts.js';
import { SYNC_MS, type ViewUpdate } from './view/feed.js';
import { listMembers, type Member } from './view/listing.js';
import { withDefaults } from './view/merge.js';
import { isPlaceholder, Onsets } from './view/onsets.js';
import { type Cordon, isLive, type MemberRecord } from './view/record.js';
import { describeChange, isVisibleChange, type MemberChange } from './view/status.js';
import { Table } from './view/table.js';

/** Nodes that start together each get a view from before the others came, so the first round is early. */
const FIRST_ROUND_MS = 150;

/** One node's membership protocol. It routes each input to the component that decides on it. */
export class Membership implements Machine<MembershipInput, MembershipEffect> {
  readonly #context: FullContext & { readonly runtime: Runtime<MembershipBody, never, MembershipEffect> };
  readonly #components: Components;
  readonly #inputs: Cases<MembershipInput | Tick>;
  #isUnsaved = false;
  #haveCordonsChanged = false;
  #isSynced = false;
  #isAlone = false;
  #hasLeft = false;

  /** Its first effects come with the first step. */
  constructor(options: MembershipOptions, random: Random, nowMs: number) {
    const { cluster, id, boot, addr, tags, ready, settings, saved } = options;
    const table = new Table(id, settings.detector.watchers, {
      recordChanged: (changedId, before, after) => this.#recordChanged(changedId, before, after),
      cordonChanged: (before, after) => this.#cordonChanged(before, after),
    });
    const runtime = new Runtime<MembershipBody, never, MembershipEffect>({ cluster, id, boot }, random, nowMs);
    this.#context = { runtime, settings, table, contacts: new Contacts(), onsets: new Onsets(table) };
    this.#components = new Components(this.#context, options);
    this.#inputs = this.#wireInputs();
    runtime.after(SYNC_MS, () => {
      this.#isSynced = true;
      this.#publish({ event: 'synced' });
    });
    for (const cordon of saved.cordons) table.mergeCordon(cordon);
    const incarnation = Math.min(saved.incarnation + 1, Number.MAX_SAFE_INTEGER);
    table.merge(withDefaults({ id, addr, incarnation, status: 'ALIVE', boot, ready, tags }));
    this.#context.onsets.backdate(id, options.startedAtMs);
  }

  get wakeAtMs(): number {
    return this.#hasLeft ? Infinity : this.#context.runtime.timers.nextMs;
  }

  /** For reading only. */
  get table(): Pick<Table, 'get' | 'records' | 'cordons' | 'watchersOf' | 'digest' | 'size' | 'liveCount'> {
    return this.#context.table;
  }

  /** What a new reader of the view is told, before any change. */
  snapshotOfView(): ViewUpdate[] {
    const { table } = this.#context;
    const { joiner, watches } = this.#components;
    return [
      { event: 'reset' },
      ...table.visibleRecords().map((record) => this.#describe(undefined, record)),
      this.#cordonedIds(),
      { event: 'neighbours', addrs: watches.all().map(({ target }) => target.addr) },
      joiner.hasJoined ? { event: 'joined' } : { event: 'alone', isAlone: this.#isAlone },
      ...(this.#isSynced ? [{ event: 'synced' } as const] : []),
    ];
  }

  members(nowMs: number): Member[] {
    return listMembers(this.#context, nowMs);
  }

  step(input: MembershipInput | Tick, nowMs: number): MembershipEffect[] {
    const { runtime } = this.#context;
    const lateMs = nowMs - Math.max(this.wakeAtMs, runtime.nowMs);
    runtime.nowMs = nowMs;
    if (!this.#hasLeft && lateMs > STALL_MS) this.#stalled(lateMs);
    if (this.#hasLeft) this.#handleAfterLeaving(input);
    else handle(this.#inputs, input);
    if (!this.#hasLeft) {
      runtime.timers.runDue(nowMs);
      this.#settle();
    }
    return runtime.takeEffects();
  }

  /** Listeners may still read the view while the node stops. */
  #handleAfterLeaving(input: MembershipInput | Tick): void {
    if (input.type !== 'call') return;
    const failure = { code: 'STOPPED', message: 'This node has left the cluster. Start a new one.' } as const;
    if (input.call.type === 'members') handle(this.#inputs, input);
    else this.#context.runtime.replyTo(input.callId)({ failure });
  }

  #wireInputs(): Cases<MembershipInput | Tick> {
    const { runtime } = this.#context;
    const { watches, joiner, phiScheduler, health, readiness, diagnostics, pushPull } = this.#components;
    const handlers = membershipHandlers(this.#context, this.#components);
    return {
      tick: () => undefined,
      received: inboxOf(this.#context, this.#components),
      call: ({ call, callId }) => dispatch(handlers, call, runtime.replyTo(callId)),
      hostSeen: ({ beats }) => readiness.hostSeen(beats),
      resolved: ({ seed, addrs }) => joiner.resolved(seed, addrs),
      introduce: ({ addr }) => pushPull.begin(streamTo(addr), ANYONE),
      assessed: ({ tick, phis }) => phiScheduler.assessed(tick, phis),
      networkReset: () => this.#startAfresh(),
      streamEnded({ route: { addr, traffic = 'gossip' }, end }) {
        if (traffic === 'watch') watches.streamEnded(addr, end);
        if (traffic === 'gossip') joiner.note((seeds) => seeds.streamEnded(addr, end));
        if (end === 'refused') health.refused(addr);
      },
      dropped({ cause, addr }) {
        warnOfDrop(runtime, cause, addr);
        if (cause === 'unauthenticated') diagnostics.queryHandler.droppedUnauthenticated(addr);
      },
    };
  }

  /** After a pause, timers fire before the queued packets are read. What this node missed is no evidence. */
  #stalled(lateMs: number): void {
    const { runtime, settings } = this.#context;
    const advice = 'Look for a pause, swapping or a starved CPU.';
    runtime.warn('OWN_STALL', `This node stood still for at least ${Math.round(lateMs)} ms. ${advice}`);
    this.#components.diagnostics.queryHandler.stalled(lateMs);
    // What it was about to pass on, and what waits in its sockets, may have been reaped elsewhere by now.
    if (lateMs > settings.reapAfterMs) {
      this.#components.broadcasts.discard();
      this.#components.mergePolicy.expectBacklog();
    }
    this.#startAfresh();
  }

  #startAfresh(): void {
    const { prober, watches, suspicions, readiness, sweep } = this.#components;
    sweep.cancel();
    prober.startAfresh();
    watches.startAfresh();
    suspicions.startAfresh();
    readiness.startAfresh();
  }

  /** Does once for a whole step what need not be done for each change in it. */
  #settle(): void {
    const { runtime, table } = this.#context;
    const { refuter, watches, unverified, broadcasts, mergePolicy, joiner, antiEntropy, remembered } = this.#components;
    if (refuter.isAnnounced) watches.followRings();
    unverified.probeWaiting();
    broadcasts.flush();
    if (!joiner.hasJoined && refuter.isAnnounced && mergePolicy.hasReadView && table.liveCount > 1) {
      joiner.hasJoined = true;
      this.#publish({ event: 'joined' });
      runtime.afterAbout(FIRST_ROUND_MS, () => antiEntropy.run());
    }
    if (!joiner.hasJoined && joiner.isAlone !== this.#isAlone) {
      this.#isAlone = joiner.isAlone;
      this.#publish({ event: 'alone', isAlone: this.#isAlone });
    }
    if (this.#haveCordonsChanged) this.#publish(this.#cordonedIds());
    this.#haveCordonsChanged = false;
    if (this.#isUnsaved) {
      this.#isUnsaved = false;
      const { incarnation } = table.self;
      const cordonedPeers = this.#components.cordons.cordonedPeers();
      const state = { incarnation, cordons: table.cordons(), peers: remembered.all(), cordonedPeers };
      runtime.perform({ type: 'persist', state });
    }
  }

  #publish(update: ViewUpdate): void {
    this.#context.runtime.perform({ type: 'view', update });
  }

  #cordonedIds(): ViewUpdate {
    return { event: 'cordons', ids: this.#context.table.cordons().flatMap(({ id, cordoned }) => (cordoned ? id : [])) };
  }

  #recordChanged(id: string, before: MemberRecord | undefined, after: MemberRecord | undefined): void {
    const { runtime, contacts, onsets } = this.#context;
    const { reaper, suspicions, watches, remembered, mergePolicy } = this.#components;
    const isFirstSight = id !== runtime.self.id && (!before || isPlaceholder(before));
    const isOld = isFirstSight && (!mergePolicy.hasReadView || mergePolicy.isReadingFirstViews || !isLive(after));
    onsets.recordChanged(id, before, after, isOld ? undefined : runtime.nowMs);
    reaper.recordChanged(id, before, after);
    suspicions.recordChanged(id, before, after);
    this.#components.broadcasts.recordChanged(id, before, after);
    this.#components.diagnostics.suspicionHistory.recordChanged(id, after, runtime.nowMs);
    if (id === runtime.self.id) this.#hasLeft = !isLive(after);
    if (before && after) watches.recordChanged(before, after);
    if (after && (id === runtime.self.id || remembered.recordChanged(after))) this.#isUnsaved = true;

    const seenBefore = before?.verdict === 'forgotten' ? undefined : before;
    if (after && after.verdict !== 'forgotten') {
      if (!seenBefore || isVisibleChange(seenBefore, after)) this.#publish(this.#describe(seenBefore, after));
    } else {
      contacts.delete(id);
      if (seenBefore) this.#publish({ event: 'reaped', id });
    }
  }

  #describe(before: MemberRecord | undefined, after: MemberRecord): MemberChange {
    const { table, onsets } = this.#context;
    const change = describeChange(before, after, table.isCordoned(after.id));
    return !before && onsets.isDiscovered(after.id) ? { ...change, discovered: true } : change;
  }

  #cordonChanged(before: Cordon | undefined, { id, cordoned, reason }: Cordon): void {
    const isDiscovered = this.#components.mergePolicy.isReadingFirstViews;
    const record = this.#context.table.visible(id);
    this.#isUnsaved = true;
    this.#haveCordonsChanged = true;
    if (!cordoned && before?.cordoned && record?.status === 'DEAD') this.#components.reaper.beginWait(id);
    if (cordoned && !before?.cordoned && !isDiscovered) this.#context.onsets.cordoned(id);
    if (record && (cordoned !== (before?.cordoned ?? false) || reason !== (before?.reason ?? ''))) {
      this.#publish({ ...describeChange(record, record, cordoned), ...(isDiscovered && { discovered: true }) });
    }
  }
}
