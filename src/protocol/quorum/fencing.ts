const GENERATION_SPAN = 2 ** 40;

/** The last whose tokens are all safe integers. */
export const MAX_GENERATION = 2 ** 13 - 1;

/** A token or an epoch. They order by generation first, so they rise across a recovery that lost the latest counts. */
export function stamp(generation: number, count: number): number {
  return generation * GENERATION_SPAN + count;
}

/** How long this node may rely on a promise that another times for `promisedMs`, if its clock is fast and ours slow. */
export function lessDrift(promisedMs: number, maxClockDrift: number): number {
  return (promisedMs * (1 - maxClockDrift)) / (1 + maxClockDrift);
}
