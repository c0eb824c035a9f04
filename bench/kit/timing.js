import { once } from 'node:events';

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
