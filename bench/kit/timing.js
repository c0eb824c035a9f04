import { once } from 'node:events';

/** On the clock that all processes share. */
export const nowMs = () => Number(process.hrtime.bigint()) / 1e6;

export async function timeMs(work) {
  const startMs = performance.now();
  await work();
  return performance.now() - startMs;
}

/** Runs `trial` so many times, one after another, and resolves to what each gave. */
export async function repeat(count, trial) {
  const results = [];
  while (results.length < count) results.push(await trial());
  return results;
}

/** Resolves to an event's first argument. The limit only ends a hang. */
export async function nextEvent(emitter, event, what) {
  const signal = AbortSignal.timeout(30_000);
  const [value] = await once(emitter, event, { signal }).catch((error) => {
    throw signal.aborted ? new Error(`Waited in vain for ${what}. Is the machine overloaded?`) : error;
  });
  return value;
}

/** Settles as `promise` does. The limit only ends a hang, and stopping the work is left to the caller. */
export function within(promise, what, limitMs = 30_000) {
  let timer;
  const expired = new Promise((_, reject) => {
    timer = setTimeout(() => reject(new Error(`Waited ${limitMs / 1000} s in vain for ${what}`)), limitMs);
  });
  return Promise.race([promise, expired]).finally(() => clearTimeout(timer));
}

/** Runs so many copies of `work` at once. */
export const inLanes = (count, work) => Promise.all(Array.from({ length: count }, (_, lane) => work(lane)));
