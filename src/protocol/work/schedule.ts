import type { Timer } from '../core/timers.js';
import { PASSING } from '../leases/holder.js';
import { MAX_LATENESS_MS, type TickVerdict } from '../schedules/operations.js';
import type { Hold, ScheduleSpec } from './io.js';
import { Job } from './job.js';
import type { Run } from './run.js';

/** A long wait is taken in parts, with the time asked for after each, since this process's clock may drift. */
const MAX_SLEEP_MS = 60_000;
const LAST_SLEEP_MS = 2000;
const SLEEP_SHARE = 0.75;

/** The holder of the lease claims each tick from the leader. It never reads its own wall clock. */
export class Schedule extends Job<ScheduleSpec> {
  /** The last that began here, or zero. */
  lastTickMs = 0;
  #ticking: Hold | undefined;
  #timer: Timer | undefined;
  /** How far the cluster's time is ahead of this process's monotonic clock. */
  #leadMs = 0;
  #isClaiming = false;
  #runs = 0;
  #failures = 0;

  /** It counts as running between ticks too. */
  override running(nowMs: number): number {
    return Number(this.isHeld(nowMs));
  }

  /** A tick that the leader has given to this process is spent, so it must run here even if the lease is to go. */
  protected override get mayRelease(): boolean {
    return !this.#isClaiming;
  }

  protected work(hold: Hold): void {
    if (this.#ticking === hold) return;
    this.#ticking = hold;
    this.#claim(hold, 0);
  }

  /** Ticks that came due meanwhile are skipped. */
  protected ran(run: Run, problem: string | undefined): void {
    if (problem) this.warn('WORK_FAILED', `${this.title()} ${problem}. That tick is not run again.`);
    this.#await(run.hold, this.spec.nextTick(Math.max(run.tickMs as number, this.context.nowMs + this.#leadMs)));
  }

  /** A tick of zero only asks the time. */
  #claim(hold: Hold, tickMs: number): void {
    if (!this.#isTicking(hold)) return;
    const { name, nextTick } = this.spec;
    const untilMs = tickMs && Math.min(nextTick(tickMs), tickMs + MAX_LATENESS_MS);
    const call = { type: 'claimTick', name, token: hold.token, runs: this.#runs, tickMs, untilMs } as const;
    this.#isClaiming = true;
    this.context.ask<TickVerdict>(call, (outcome) => {
      if (hold === this.#ticking) this.#isClaiming = false;
      this.context.reviewSoon(this);
      if (hold !== this.hold) return;
      if ('value' in outcome) return this.#onVerdict(hold, tickMs, outcome.value);
      const { code, message } = outcome.failure;
      const isLasting = !PASSING.includes(code) && code !== 'LEASE_LOST';
      if (isLasting)
        this.warn('WORK_REFUSED', `${this.title()} cannot run, and will be tried again. ${code}: ${message}`);
      this.#claimAfter(this.backoffMs(isLasting ? this.#failures++ : 0), hold, tickMs);
    });
  }

  #onVerdict(hold: Hold, tickMs: number, { token, nowMs, spentMs }: TickVerdict): void {
    const { nextTick } = this.spec;
    this.#leadMs = nowMs - this.context.nowMs;
    this.#failures = 0;
    if (token > 0) {
      this.#runs++;
      this.lastTickMs = tickMs;
      this.start(hold, { token, tickMs });
      return;
    }
    // Unless it only asked too soon, the last tick that was missed may still be in time.
    let next = nextTick(Math.max(spentMs, tickMs > nowMs ? nowMs : nowMs - MAX_LATENESS_MS));
    for (let later = nextTick(next); later <= nowMs; later = nextTick(later)) next = later;
    this.#await(hold, next);
  }

  #await(hold: Hold, tickMs: number): void {
    const leftMs = tickMs - this.context.nowMs - this.#leadMs;
    this.#claimAfter(leftMs <= LAST_SLEEP_MS ? leftMs : Math.min(MAX_SLEEP_MS, SLEEP_SHARE * leftMs), hold, tickMs);
  }

  #claimAfter(delayMs: number, hold: Hold, tickMs: number): void {
    if (!this.#isTicking(hold)) return;
    this.#timer?.cancel();
    this.#timer = this.context.after(Math.max(1, delayMs), () => this.#claim(hold, tickMs));
  }

  #isTicking(hold: Hold): boolean {
    return hold === this.hold && !hold.reasonToYield;
  }
}
