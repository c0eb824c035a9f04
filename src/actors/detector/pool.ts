import { createRequire } from 'node:module';
import type { Piscina } from 'piscina';
import { phiOfEach } from '../../protocol/membership/view/phi.js';
import { systemClock } from '../runtime/clocks.js';
import guard from '../runtime/guard.cjs';
import { deadlineAfter } from '../runtime/platform.js';
import { RestartBackoff } from '../runtime/restart-backoff.js';
import { ENTRY, THREAD_OPTIONS } from '../runtime/thread-options.js';

/** A thread that takes this long over one tick, its own start included, is replaced. */
const STUCK_MS = 20_000;

const require = createRequire(import.meta.url);
try {
  // Node remembers how a search for a package went, even one that failed for want of descriptors. So it is made now.
  require.resolve('piscina');
} catch {
  // The first tick reports it.
}

type Pool = Piscina<Float64Array, Float64Array>;

/**
 * The detector actor: one thread that owns nothing. Figures go in, phi comes out.
 * While that thread is late or cannot run, phi is computed on the caller's, so the node neither fails nor goes blind.
 */
export class DetectorPool {
  readonly #backoff = new RestartBackoff({ clock: systemClock, random: Math.random });
  pool: Pool | undefined;
  #retryAtMs = 0;
  #isBusy = false;

  /** `onFailure` hears of the first failure in each run of them. */
  constructor(private readonly onFailure: (error: unknown) => void) {}

  /** Never rejects. The thread starts with the first call, which keeps it out of the node's start-up time. */
  async assess(figures: Float64Array): Promise<Float64Array> {
    if (this.#isBusy || performance.now() < this.#retryAtMs) return phiOfEach(figures);
    this.#isBusy = true;
    const deadline = deadlineAfter(systemClock, STUCK_MS, () =>
      this.#discard(this.pool, new Error('it did not answer')),
    );
    let pool = this.pool;
    try {
      pool ??= this.#open();
      const phis = await pool.run(figures);
      this.#backoff.running();
      return phis;
    } catch (error) {
      this.#discard(pool, error);
      return phiOfEach(figures);
    } finally {
      deadline.cancel();
      this.#isBusy = false;
    }
  }

  #open(): Pool {
    const piscina: typeof import('piscina') = guard.uninterrupted(() => require('piscina'));
    const pool: Pool = new piscina.Piscina({
      ...THREAD_OPTIONS,
      filename: ENTRY.href,
      argv: ['detector/task'],
      // With a minimum, piscina would replace a dead thread at once, and throw where nothing can catch it.
      minThreads: 0,
      maxThreads: 1,
      idleTimeout: Infinity,
      // With atomics the idle thread waits outside its event loop, and is slow to end.
      atomics: 'disabled',
      recordTiming: false,
    });
    this.pool = pool.on('error', (error) => this.#discard(pool, error));
    return pool;
  }

  /** Destroying a pool rejects the tick that it holds. */
  #discard(pool: Pool | undefined, error: unknown): void {
    if (pool !== this.pool) return;
    this.pool = undefined;
    void pool?.destroy();
    this.#retryAtMs = performance.now() + this.#backoff.failed();
    if (this.#backoff.failures === 1) this.onFailure(error);
  }
}
