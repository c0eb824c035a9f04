import type { Machine, Tick } from '../protocol/core/runtime.js';
import type { Timer } from '../protocol/core/timers.js';
import type { Process } from './process.js';

/** From one actor to another. */
export const THREAD_HOP_MS = 0.1;

/** Stands in for an actor: it steps a machine on a process's clock, and wakes it when it asks. */
export class Driver<Input, Effect> {
  readonly #process: Process;
  readonly #machine: Machine<Input, Effect>;
  readonly #perform: (effect: Effect) => void;
  readonly #afterStep: (() => void) | undefined;
  #wakeAtMs = Number.POSITIVE_INFINITY;
  #timer: Timer | undefined;

  constructor(
    process: Process,
    machine: Machine<Input, Effect>,
    perform: (effect: Effect) => void,
    afterStep?: () => void,
  ) {
    this.#process = process;
    this.#machine = machine;
    this.#perform = perform;
    this.#afterStep = afterStep;
  }

  step(input: Input | Tick): void {
    for (const effect of this.#machine.step(input, this.#process.nowMs)) {
      if (this.#process.state !== 'ended') this.#perform(effect);
    }
    this.#afterStep?.();
    const { wakeAtMs } = this.#machine;
    if (wakeAtMs >= this.#wakeAtMs) return;
    this.#timer?.cancel();
    this.#wakeAtMs = wakeAtMs;
    this.#timer = this.#process.at(wakeAtMs, () => {
      this.#wakeAtMs = Number.POSITIVE_INFINITY;
      this.step({ type: 'tick' });
    });
  }
}
