// A token is 53 bits. Generations under 2^13 are counted, and each has 2^40 tokens to itself. A recovery needs more:
// it must outrank recoveries that it never heard of. So it takes the Unix time in seconds as its generation, and those
// dated generations lie 2^20 tokens apart. A count may run on into later seconds, since no log outruns the clock.

const COUNTED_SPAN = 2 ** 40;
const DATED_SPAN = 2 ** 20;
const FIRST_DATED = 2 ** 13;
const DATED_BASE = 2 ** 52;

/** The last that leaves 2^40 tokens among the safe integers. As a date, it is in 2106. */
export const MAX_GENERATION = 2 ** 32 - COUNTED_SPAN / DATED_SPAN;

/** A token or an epoch. */
export function stamp(generation: number, count: number): number {
  return (generation < FIRST_DATED ? generation * COUNTED_SPAN : DATED_BASE + generation * DATED_SPAN) + count;
}

/** Whether every token of `next` is above those of a generation that has counted this far. */
export function outranks(next: number, generation: number, count: number): boolean {
  return next > generation && next <= MAX_GENERATION && stamp(next, 0) > stamp(generation, count);
}

/** The wall clock is only a hint: if it is behind, the next generation leaves this one a whole span. */
export function generationAfter(generation: number, count: number, wallClockMs: number): number {
  const dated = Math.floor(wallClockMs / 1000);
  if (dated >= FIRST_DATED && outranks(dated, generation, count + DATED_SPAN)) return dated;
  return generation + (generation < FIRST_DATED ? 1 : COUNTED_SPAN / DATED_SPAN);
}

/** Operators set the last generation plus one, and after a dated one that is too little room. */
export function bootstrapGeneration(setting: number, wallClockMs: number): number {
  return setting < FIRST_DATED ? setting : generationAfter(setting - 1, 0, wallClockMs);
}

/** How long this node may rely on a promise that another times for `promisedMs`, if its clock is fast and ours slow. */
export function lessDrift(promisedMs: number, maxClockDrift: number): number {
  return (promisedMs * (1 - maxClockDrift)) / (1 + maxClockDrift);
}
