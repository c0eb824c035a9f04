import { availableParallelism } from 'node:os';
import { Piscina } from 'piscina';
import type { ChaosName } from './chaos/catalogue.js';
import type { Ending } from './chaos/story.js';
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
): Promise<Ending[]> {
  const threads = Math.min(count, availableParallelism());
  return withPool(threads, async (pool) => {
    const endings: Ending[] = [];
    let started = 0;
    const work = async (): Promise<void> => {
      while (started < count) {
        endings.push(await pool.run({ name, seed: firstSeed + started++, keepsTrace }, { name: 'runSeed' }));
        onProgress(endings.length, count);
      }
    };
    await Promise.all(Array.from({ length: threads }, work));
    return endings.sort((a, b) => a.seed - b.seed);
  });
}

export function runPlan(plan: Plan, onProgress: Progress): Promise<Samples> {
  return withPool(1, (pool) => {
    pool.on('message', ({ done, total }) => onProgress(done, total));
    return pool.run(plan, { name: 'runPlan' });
  });
}
