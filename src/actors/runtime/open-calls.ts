import type { Failure } from '../../protocol/core/errors.js';
import type { Reply } from '../../protocol/core/operations.js';
import type { Cancellable } from '../../protocol/core/timers.js';
import type { Clock } from './platform.js';

const TICK_MS = 1000;
const DEADLINE_TICKS = 20;

export const MAX_OPEN_CALLS = 10_000;
export const TOO_MANY_CALLS: Failure = {
  code: 'LIMIT_EXCEEDED',
  message: `${MAX_OPEN_CALLS} calls are under way. Wait for some to end.`,
};

/**
 * Calls to another thread, which fail if it takes 20 s to answer. They share one timer, and count its ticks instead of
 * the time: after this thread has been blocked, its timers run before the answer that is waiting.
 */
export class OpenCalls {
  /** With the tick that each began at, in order. */
  readonly #calls = new Map<Reply, number>();
  #ticks = 0;
  #timer: Cancellable | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly timeout: Failure,
  ) {}

  get size(): number {
    return this.#calls.size;
  }

  has(settle: Reply): boolean {
    return this.#calls.has(settle);
  }

  /** Returns what settles it. Only the first outcome counts. */
  open(reply: Reply): Reply {
    const settle: Reply = (outcome) => void (this.#calls.delete(settle) && reply(outcome));
    this.#calls.set(settle, this.#ticks);
    this.#awaitTick();
    return settle;
  }

  failAll(failure: Failure): void {
    this.#timer?.cancel();
    this.#timer = undefined;
    for (const settle of [...this.#calls.keys()]) settle({ failure });
  }

  #awaitTick(): void {
    this.#timer ??= this.clock.at(this.clock.nowMs + TICK_MS, () => {
      this.#timer = undefined;
      this.#ticks++;
      for (const [settle, since] of this.#calls) {
        if (this.#ticks - since <= DEADLINE_TICKS) return this.#awaitTick();
        settle({ failure: this.timeout });
      }
    });
  }
}
