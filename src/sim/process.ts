import type { Clock } from '../actors/runtime/platform.js';
import type { Route } from '../protocol/core/network.js';
import type { Timer } from '../protocol/core/timers.js';
import type { VirtualClock } from './clock.js';

/** About what a socket's receive buffer holds. */
const MAX_QUEUED_DATAGRAMS = 256;

/** One run of a program: it has its own clock, and can be paused, slowed and ended. */
export class Process implements Clock {
  state: 'running' | 'paused' | 'ended' = 'running';
  /** How long each piece of work waits for the CPU. */
  lagMs: (() => number) | undefined;
  readonly #clockRate: number;
  #dueTimers: (() => void)[] = [];
  #queued: (() => void)[] = [];
  #busyUntilMs = 0;

  constructor(
    readonly trueClock: VirtualClock,
    protected clockOffsetMs: number,
    drift: number,
  ) {
    this.#clockRate = 1 + drift;
  }

  get nowMs(): number {
    return this.clockOffsetMs + this.trueClock.nowMs * this.#clockRate;
  }

  at(localMs: number, action: () => void): Timer {
    // A hair late, so that rounding never wakes a machine just before its time.
    return this.trueClock.at((localMs - this.clockOffsetMs) / this.#clockRate + 1e-3, () => this.run(action, 'timer'));
  }

  /** A step takes no time here, so nothing is gained by gathering what it sends. */
  soon(action: () => void): void {
    action();
  }

  next(action: () => void): void {
    action();
  }

  run(work: () => void, kind?: 'timer' | Route['via']): void {
    if (this.lagMs) this.#busyUntilMs = Math.max(this.#busyUntilMs, this.trueClock.nowMs + this.lagMs());
    if (this.#busyUntilMs >= this.trueClock.nowMs) this.trueClock.at(this.#busyUntilMs, () => this.#runNow(work, kind));
    else this.#runNow(work, kind);
  }

  runAfter(delayMs: number, work: () => void): void {
    this.trueClock.after(delayMs, () => this.run(work));
  }

  pause(): void {
    if (this.state === 'running') this.state = 'paused';
  }

  /** As Node does after SIGCONT, it fires its timers before it reads what has queued up. */
  resume(): void {
    if (this.state !== 'paused') return;
    const backlog = [...this.#dueTimers.splice(0), ...this.#queued.splice(0)];
    this.state = 'running';
    for (const work of backlog) this.#runNow(work);
  }

  end(): void {
    this.state = 'ended';
    this.#dueTimers = [];
    this.#queued = [];
  }

  #runNow(work: () => void, kind?: 'timer' | Route['via']): void {
    if (this.state === 'running') work();
    else if (this.state === 'ended') return;
    else if (kind === 'timer') this.#dueTimers.push(work);
    else if (kind !== 'datagram' || this.#queued.length < MAX_QUEUED_DATAGRAMS) this.#queued.push(work);
  }
}
