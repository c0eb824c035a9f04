import ms from 'ms';
import { type Timer, Timers } from '../protocol/timers.js';

export type Duration = number | `${number}${'ms' | 's' | 'm' | 'h'}`;

export function toMs(duration: Duration): number {
  return typeof duration === 'number' ? duration : ms(duration);
}

/** True time, which only the simulator and its checkers can read. */
export class Clock {
  readonly #timers = new Timers();
  #nowMs = 0;

  get nowMs(): number {
    return this.#nowMs;
  }

  at(atMs: number, action: () => void): Timer {
    return this.#timers.at(Math.max(atMs, this.#nowMs), action);
  }

  after(delayMs: number, action: () => void): Timer {
    return this.at(this.#nowMs + delayMs, action);
  }

  runFor(durationMs: number): void {
    const endMs = this.#nowMs + durationMs;
    while (this.#timers.nextMs <= endMs) {
      this.#nowMs = this.#timers.nextMs;
      this.#timers.runDue(this.#nowMs);
    }
    this.#nowMs = endMs;
  }
}
