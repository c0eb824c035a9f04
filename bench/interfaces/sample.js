import { within } from '../kit/timing.js';

export const LIMIT_MS = 45_000;
const MAX_RUNS = 200;
/** What is quick is run for this long, to warm up. */
const MIN_MS = 100;
/** No run of what is slow begins after this. */
const MAX_MS = 2000;

/** The time of each run of `work`, which is run `runs` times if there is time. `rest` is given the last time, and is off the clock. */
export async function sample(work, runs, rest = undefined) {
  const timesMs = [];
  const startMs = performance.now();
  const isDone = (spentMs) =>
    spentMs > MAX_MS || timesMs.length === MAX_RUNS || (timesMs.length >= runs && spentMs > MIN_MS);
  const timed = async () => {
    const runStartMs = performance.now();
    const result = await work();
    timesMs.push(performance.now() - runStartMs);
    await result?.stop?.();
  };
  while (timesMs.length === 0 || !isDone(performance.now() - startMs)) {
    await within(timed(), 'an answer', LIMIT_MS);
    await rest?.(timesMs.at(-1));
  }
  return timesMs;
}
