import { parentPort } from 'node:worker_threads';
import { CHAOS, type ChaosName } from './chaos/catalogue.js';
import type { Ending } from './chaos/story.js';
import { measure, type Samples, type Trial } from './experiments.js';

// What a simulator thread can be asked to do.

export function runSeed({ name, seed, keepsTrace }: { name: ChaosName; seed: number; keepsTrace: boolean }): Ending {
  return CHAOS[name](seed, keepsTrace);
}

export function runTrial(trial: Trial): Samples {
  return measure(trial, (done, total) => parentPort?.postMessage({ done, total }));
}
