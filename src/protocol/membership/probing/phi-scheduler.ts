import type { Timer } from '../../core/timers.js';
import type { Context } from '../view/context.js';
import type { Watch } from './watch.js';
import type { Watches } from './watches.js';

/** While a probe is unanswered. Otherwise phi can start nothing, and one tick in a few heartbeats will do. */
const URGENT_TICK_MS = 40;
const BEATS_PER_IDLE_TICK = 3;
/** A tick that takes longer was lost with its thread. */
const TICK_DEADLINE_MS = 2000;

interface OpenTick {
  readonly tick: number;
  readonly atMs: number;
  readonly ids: readonly string[];
}

export interface PhiSchedulerListener {
  silent(watch: Watch): void;
  isMassFailure(): boolean;
}

/** Hands every peer's figures to the detector, one tick at a time, and names the subjects that it finds silent. */
export class PhiScheduler {
  #open: OpenTick | undefined;
  #ticks = 0;
  #timer: Timer | undefined;

  constructor(
    private readonly context: Context,
    private readonly watches: Watches,
    private readonly listener: PhiSchedulerListener,
  ) {
    this.#scheduleTick();
  }

  hurry(): void {
    if (!this.#open) this.#tickAfter(0);
  }

  assessed(tick: number, phis: Float64Array): void {
    const { contacts, settings } = this.context;
    if (tick !== this.#open?.tick) return;
    const { atMs, ids } = this.#open;
    this.#open = undefined;
    for (const [index, id] of ids.entries()) {
      const phi = phis[index] ?? 0;
      const contact = contacts.get(id);
      // No silence at the tick's time: a heartbeat has come since, and this result is stale.
      if (!contact?.arrivals?.silenceMs(atMs)) continue;
      contact.peakPhi = Math.max(contact.peakPhi, phi);
      const watch = this.watches.get(id);
      if (watch && phi > settings.detector.threshold && this.#awaitsPhi(watch)) this.listener.silent(watch);
    }
    this.#scheduleTick();
  }

  #tick(): void {
    const { runtime, contacts } = this.context;
    for (const watch of this.watches.all()) {
      if (watch.arrivals.fit || !this.#awaitsPhi(watch)) continue;
      // In a mass failure most watches are new, taken over from the dead, and the probe alone must do.
      if (watch.arrivals.isSuspect(runtime.nowMs) || this.listener.isMassFailure()) this.listener.silent(watch);
    }

    const ids: string[] = [];
    const figures: number[] = [];
    for (const [id, { arrivals }] of contacts.regulars) {
      if (!arrivals?.fit) continue;
      ids.push(id);
      figures.push(arrivals.silenceMs(runtime.nowMs), arrivals.fit.meanMs, arrivals.fit.stdDevMs);
    }
    this.#open = ids.length > 0 ? { tick: ++this.#ticks, atMs: runtime.nowMs, ids } : undefined;
    if (this.#open) runtime.perform({ type: 'assess', tick: this.#open.tick, figures: Float64Array.from(figures) });
    this.#scheduleTick();
  }

  /** Its probe is unanswered, and this node has not reported it yet. */
  #awaitsPhi({ unansweredSinceMs, target }: Watch): boolean {
    const { runtime, table } = this.context;
    return unansweredSinceMs !== undefined && !table.get(target.id)?.reports.some(({ by }) => by === runtime.self.id);
  }

  #scheduleTick(): void {
    if (this.#open) this.#tickAfter(TICK_DEADLINE_MS);
    else if (this.watches.all().some((watch) => this.#awaitsPhi(watch))) this.#tickAfter(URGENT_TICK_MS);
    else this.#tickAfter(BEATS_PER_IDLE_TICK * this.context.settings.detector.heartbeatIntervalMs);
  }

  #tickAfter(delayMs: number): void {
    this.#timer?.cancel();
    this.#timer = this.context.runtime.afterAbout(delayMs, () => this.#tick());
  }
}
