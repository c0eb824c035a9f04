import type { Machine, Tick } from '../../protocol/core/runtime.js';

/** Runs a protocol machine on the real clock. Every step is synchronous, so no state is ever held across I/O. */
export class Driver<Input, Effect> {
  readonly #machine: Machine<Input, Effect>;
  readonly #perform: (effect: Effect) => void;
  readonly #clockMs: () => number;
  #timer: NodeJS.Timeout | undefined;
  #wakeAtMs: number | undefined;

  constructor(machine: Machine<Input, Effect>, perform: (effect: Effect) => void, clockMs = () => performance.now()) {
    this.#clockMs = clockMs;
    this.#machine = machine;
    this.#perform = perform;
  }

  step(input: Input | Tick): void {
    for (const effect of this.#machine.step(input, this.#clockMs())) this.#perform(effect);
    const { wakeAtMs } = this.#machine;
    if (wakeAtMs === this.#wakeAtMs) return;
    clearTimeout(this.#timer);
    this.#wakeAtMs = wakeAtMs;
    if (wakeAtMs === Number.POSITIVE_INFINITY) return;
    // Node's timers count whole milliseconds from the start of the loop's turn, and would fire just too early.
    this.#timer = setTimeout(() => this.#wake(), Math.max(0, Math.ceil(wakeAtMs - this.#clockMs())) + 1);
  }

  #wake(): void {
    this.#wakeAtMs = undefined;
    this.step({ type: 'tick' });
  }
}
