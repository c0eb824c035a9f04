// Suspicion, after SWIM, with a timeout that independent reports shorten, after Lifeguard (Dadgar, Phillips and Currey,
// 2018). A healthy member must not be declared DEAD on one node's word or on an old one. So only first-hand reports
// count, a majority is never one node, and another node's verdict first gets a refutation window here.

import { datagramTo } from '../../core/network.js';
import type { Timer } from '../../core/timers.js';
import type { BroadcastQueue } from '../gossip/broadcast-queue.js';
import type { Context } from '../view/context.js';
import type { Rumour } from '../view/messages.js';
import type { Reaper } from '../view/reaper.js';
import { declaredDead, isLive, type MemberRecord, suspected } from '../view/record.js';
import { majorityOf, suspicionTimeout } from '../view/status.js';
import { SuspectNotifier } from './suspect-notifier.js';

const REFUTATION_WINDOW_MS = 2000;
const VERDICT_JITTER_MS = 25;
/** How far into the suspect timeout a node checks that it has not merely missed the refutation. */
const LAST_CALL = 0.75;

interface Suspicion {
  readonly sinceMs: number;
  /** Another node's verdict, waiting for its refutation window here. */
  heldVerdict?: Rumour;
  notification: 'unsent' | 'sent' | 'unanswered';
  verdictTimer?: Timer;
  lastCallTimer?: Timer;
}

/** Takes each suspect to DEAD when its time is up, and gives it a refutation window before another node's verdict counts. */
export class Suspicions {
  readonly #open = new Map<string, Suspicion>();
  readonly #notifier: SuspectNotifier;

  constructor(
    private readonly context: Context,
    private readonly broadcasts: BroadcastQueue,
    private readonly reaper: Reaper,
  ) {
    this.#notifier = new SuspectNotifier(context, broadcasts);
  }

  /** More than one member stands reported. Hearsay does not count: a healing partition brings a great deal. */
  get isMassFailure(): boolean {
    let reported = 0;
    for (const id of this.#open.keys()) if (this.context.table.get(id)?.reports.length && ++reported > 1) return true;
    return false;
  }

  majorityAgainst(record: MemberRecord): number {
    const { table, settings } = this.context;
    return majorityOf(Math.min(settings.detector.watchers, table.liveCount - Number(isLive(record))));
  }

  /** Adds this node's first-hand report. The other watchers hear of a refusal directly, since a majority is a verdict. */
  report(record: MemberRecord, refused: boolean): void {
    const { runtime, table } = this.context;
    const reported = suspected(record, [{ by: runtime.self.id, refused }]);
    if (!this.broadcasts.spread(reported) || !refused) return;
    for (const { id, addr } of table.watchersOf(record.id)) {
      if (id !== runtime.self.id) this.broadcasts.tell(datagramTo(addr), id, reported);
    }
  }

  recordChanged(id: string, before: MemberRecord | undefined, after: MemberRecord | undefined): void {
    if (after?.status !== 'SUSPECT') this.#close(id);
    else if (before?.status !== 'SUSPECT' || before.incarnation !== after.incarnation) this.#begin(id);
    else this.#review(id);
  }

  /**
   * When a partition heals, each side brings DEAD verdicts on the other's healthy members. So a verdict is first
   * merged as a bare suspicion, which the accused can refute. Merge ignores order, so the delay is always legal.
   */
  deferVerdict(verdict: Rumour): void {
    const { id, incarnation } = verdict.record;
    this.broadcasts.spread(suspected(verdict.record));
    const suspicion = this.#open.get(id);
    if (!suspicion || this.context.table.get(id)?.incarnation !== incarnation) return;
    if (suspicion.heldVerdict?.record.verdict !== 'forgotten') suspicion.heldVerdict = verdict;
    this.#review(id);
  }

  /** After this node's own stall, a refutation may be waiting unread. */
  startAfresh(): void {
    for (const [id, { heldVerdict }] of [...this.#open]) this.#begin(id, heldVerdict);
  }

  #begin(id: string, heldVerdict?: Rumour): void {
    const { runtime, settings } = this.context;
    const suspicion: Suspicion = { sinceMs: runtime.nowMs, heldVerdict, notification: 'unsent' };
    suspicion.lastCallTimer = runtime.after(LAST_CALL * settings.suspectTimeoutMs, () => this.#notify(id, suspicion));
    this.#close(id);
    this.#open.set(id, suspicion);
    this.#review(id);
  }

  #close(id: string): void {
    const suspicion = this.#open.get(id);
    if (!suspicion) return;
    suspicion.verdictTimer?.cancel();
    suspicion.lastCallTimer?.cancel();
    this.#notifier.withdraw(id);
    this.#open.delete(id);
  }

  /** Sets the timer for whichever comes first: this node's own verdict, or the end of a refutation window. */
  #review(id: string): void {
    const { runtime, table, settings } = this.context;
    const suspicion = this.#open.get(id) as Suspicion;
    const record = table.get(id) as MemberRecord;
    const { heldVerdict, sinceMs, notification } = suspicion;
    const majority = this.majorityAgainst(record);
    const { verdict, afterMs } = suspicionTimeout(record.reports, majority, settings);
    const isCredible = record.reports.length >= majority || notification === 'unanswered';
    if (heldVerdict && !isCredible) this.#notify(id, suspicion);
    const isHeldFirst = heldVerdict && isCredible && REFUTATION_WINDOW_MS < afterMs;
    const waitMs = isHeldFirst ? REFUTATION_WINDOW_MS : afterMs;

    suspicion.verdictTimer?.cancel();
    const dueAtMs = sinceMs + waitMs + (waitMs && runtime.random() * VERDICT_JITTER_MS);
    suspicion.verdictTimer = runtime.timers.at(dueAtMs, () => {
      if (!isHeldFirst) this.broadcasts.spread(declaredDead(record, verdict));
      if (heldVerdict && this.broadcasts.spread(heldVerdict.record)) this.reaper.backdate(heldVerdict);
    });
  }

  #notify(id: string, suspicion: Suspicion): void {
    if (suspicion.notification !== 'unsent') return;
    suspicion.notification = 'sent';
    this.#notifier.notify(id, () => {
      suspicion.notification = 'unanswered';
      this.#review(id);
    });
  }
}
