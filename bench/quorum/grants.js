// Ways to ask for leases. A `client` is a node, or whatever else has its `acquireLease`.
import { setTimeout as sleep } from 'node:timers/promises';
import { inLanes, repeat, timeMs, within } from '../kit/timing.js';

/** The default, of the library and of `lease run`. */
export const TTL_MS = 5000;
export const AT_ONCE = 64;

let names = 0;

async function grantAndRelease(client) {
  const lease = await client.acquireLease(`${process.pid}-${names++}`);
  await lease.release();
}

/** Grants and releases new names for `spanMs`, and resolves to the time of each pair. */
export async function pairTimesMs(client, spanMs, lanes = 1) {
  const timesMs = [];
  const endMs = performance.now() + spanMs;
  const ask = async () => {
    while (performance.now() < endMs) timesMs.push(await timeMs(() => grantAndRelease(client)));
  };
  await within(inLanes(lanes, ask), 'grants');
  return timesMs;
}

export const hundredPairsMs = (client) => timeMs(() => repeat(100, () => grantAndRelease(client)));

/** The lease is released again, off the clock. */
export async function timeToGrantMs(getLease) {
  let lease;
  const tookMs = await timeMs(async () => {
    lease = await within(getLease(), 'a grant');
  });
  await within(lease.release(), 'a release');
  return tookMs;
}

/** Long enough for every cache to go cold. */
export const restMs = () => 50 + 100 * Math.random();

/** From `release()` on one client to the grant on another, which has waited for `waitMs`. */
export async function releaseToRivalMs([holder, rival], waitMs = restMs()) {
  const lease = await within(holder.acquireLease('released'), 'a grant');
  const waiting = rival.acquireLease('released');
  await Promise.race([waiting, sleep(waitMs)]);
  let released;
  const tookMs = await timeToGrantMs(() => {
    released = lease.release();
    return Promise.race([waiting, released.then(() => waiting)]);
  });
  await within(released, 'a release');
  return tookMs;
}
