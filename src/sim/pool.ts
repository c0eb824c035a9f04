import { availableParallelism } from 'node:os';
import { Piscina } from 'piscina';
import type { ChaosName } from './chaos/catalogue.js';
import type { ChaosResult } from './chaos/run.js';
import type { Plan, Samples } from './experiments.js';

export type Progress = (done: number, total: number) => void;

async function withPool<Result>(threads: number, use: (pool: Piscina) => Promise<Result>): Promise<Result> {
  const pool = new Piscina({
    filename: new URL('./task.js', import.meta.url).href,
    minThreads: threads,
    maxThreads: threads,
    execArgv: [],
    // Nearly all that a simulation allocates dies young, and a large nursery spares it a fifth of its time.
    resourceLimits: { maxYoungGenerationSizeMb: 192, maxOldGenerationSizeMb: 8192 },
  });
  try {
    return await use(pool);
  } finally {
    await pool.destroy();
  }
}

/** Runs `count` seeds from `firstSeed` on, on every core. */
export function runSeeds(
  name: ChaosName,
  firstSeed: number,
  count: number,
  keepsTrace: boolean,
  onProgress: Progress,
): Promise<ChaosResult[]> {
  const threads = Math.min(count, availableParallelism());
  return withPool(threads, async (pool) => {
    const results: ChaosResult[] = [];
    let started = 0;
    const work = async (): Promise<void> => {
      while (started < count) {
        results.push(await pool.run({ name, seed: firstSeed + started++, keepsTrace }, { name: 'runSeed' }));
        onProgress(results.length, count);
      }
    };
    await Promise.all(Array.from({ length: threads }, work));
    return results.sort((a, b) => a.seed - b.seed);
  });
}

export function runPlan(plan: Plan, onProgress: Progress): Promise<Samples> {
  return withPool(1, (pool) => {
    pool.on('message', ({ done, total }) => onProgress(done, total));
    return pool.run(plan, { name: 'runPlan' });
  });
}
