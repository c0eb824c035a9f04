import { parentPort } from 'node:worker_threads';
import { CHAOS, type ChaosName } from './chaos/catalogue.js';
import type { ChaosResult } from './chaos/run.js';
import { measure, type Plan, type Samples } from './experiments.js';

// What a simulator thread can be asked to do.

export function runSeed(task: { name: ChaosName; seed: number; keepsTrace: boolean }): ChaosResult {
  return CHAOS[task.name](task.seed, task.keepsTrace);
}

export function runPlan(plan: Plan): Samples {
  return measure(plan, (done, total) => parentPort?.postMessage({ done, total }));
}
