import ms from 'ms';
import { type Timer, Timers } from '../protocol/core/timers.js';

export type Duration = number | `${number}${'ms' | 's' | 'm' | 'h'}`;

export function toMs(duration: Duration): number {
  return typeof duration === 'number' ? duration : ms(duration);
}

const SOON_MS = 10;

/** True time, which only the simulator and its checkers can read. */
export class VirtualClock {
  /** Most timers are packets in flight. Kept apart, they need not sift through thousands of deadlines. */
  readonly #soon = new Timers();
  readonly #later = new Timers();
  nowMs = 0;

  at(atMs: number, action: () => void): Timer {
    return (atMs - this.nowMs < SOON_MS ? this.#soon : this.#later).at(Math.max(atMs, this.nowMs), action);
  }

  after(delayMs: number, action: () => void): Timer {
    return this.at(this.nowMs + delayMs, action);
  }

  /** When the next timer is due. */
  get nextMs(): number {
    return this.#next.nextMs;
  }

  runFor(durationMs: number): void {
    this.runUntil(this.nowMs + durationMs);
  }

  runUntil(endMs: number): void {
    for (let next = this.#next; next.nextMs <= endMs; next = this.#next) {
      this.nowMs = next.nextMs;
      next.runDue(this.nowMs);
    }
    this.nowMs = endMs;
  }

  /** Of two timers for one instant, the one that had longer to wait was set first. */
  get #next(): Timers {
    return this.#later.nextMs <= this.#soon.nextMs ? this.#later : this.#soon;
  }
}
