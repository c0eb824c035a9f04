import { Piscina } from 'piscina';
import { RestartBudget } from '../restart-budget.js';
import { THREAD_OPTIONS } from '../thread-options.js';

/** The detector actor: one thread that owns nothing. Figures go in, phi comes out. */
export class DetectorPool {
  readonly #onGiveUp: (error: unknown) => void;
  readonly #restarts = new RestartBudget();
  readonly pool = new Piscina<Float64Array, Float64Array>({
    ...THREAD_OPTIONS,
    filename: new URL('./task.js', import.meta.url).href,
    minThreads: 1,
    maxThreads: 1,
    maxQueue: 1,
    // With atomics the idle thread waits outside its event loop, and is slow to end.
    atomics: 'disabled',
    recordTiming: false,
  });

  /** piscina replaces a thread that dies. `onGiveUp` is for when that keeps happening. */
  constructor(onGiveUp: (error: unknown) => void) {
    this.#onGiveUp = onGiveUp;
    this.pool.on('error', (error) => this.#failed(error));
  }

  /** Nothing, if the tick was lost with its thread. The protocol then asks again. */
  assess(figures: Float64Array): Promise<Float64Array | undefined> {
    return this.pool.run(figures).catch((error) => this.#failed(error));
  }

  #failed(error: unknown): undefined {
    if (!this.#restarts.spend()) this.#onGiveUp(error);
  }
}
