export const STEP_MS = 3;

/**
 * Judges `{ tenure, atMs }` steps, of which the first is the owner's before the fault. A step is stale if a later tenure
 * has begun. Time with two owners runs from a tenure's first stale step to the end of its last, so a pause is no part of it.
 */
export function judge(steps) {
  const sorted = steps.toSorted((a, b) => a.atMs - b.atMs);
  const staleTimes = new Map([[sorted[0].tenure, []]]);
  let [latest] = sorted;
  let noneMs = 0;
  for (const step of sorted) {
    if (!staleTimes.has(step.tenure)) {
      staleTimes.set(step.tenure, []);
      noneMs += step.atMs - latest.atMs;
      latest = step;
    } else if (step.tenure === latest.tenure) latest = step;
    else staleTimes.get(step.tenure).push(step.atMs);
  }
  const overlaps = [...staleTimes.values()].filter((times) => times.length > 0);
  return {
    handovers: staleTimes.size - 1,
    noneMs,
    twoMs: overlaps.reduce((total, times) => total + times.at(-1) - times[0] + STEP_MS, 0),
    staleSteps: overlaps.flat().length,
    isStillTwo: overlaps.some((times) => sorted.at(-1).atMs - times.at(-1) < 100 * STEP_MS),
  };
}
