/** Of an even count, the lower of the middle two, so that one slow sample never decides. */
export function median(values: readonly number[]): number | undefined {
  return values.toSorted((a, b) => a - b)[(values.length - 1) >> 1];
}

const LOG_SQRT_2PI = Math.log(2 * Math.PI) / 2;
/** Both expansions below reach double precision in `TERMS` terms on their own side of this. */
const CROSSOVER = 3;
const TERMS = 50;
/** Keeps z² finite. */
const MAX_DEVIATIONS = 1e150;

/**
 * ln P(Z > z) for a standard normal Z. It works in log space because the chance itself
 * underflows past 38 deviations, and a steady member gets there in under a second of silence.
 */
export function logNormalTail(deviations: number): number {
  if (deviations < 0) return Math.log1p(-Math.exp(logNormalTail(-deviations)));
  const z = Math.min(deviations, MAX_DEVIATIONS);
  const logDensity = (-z * z) / 2 - LOG_SQRT_2PI;

  if (z < CROSSOVER) {
    // P(0 < Z < z) = density × (z + z³/3 + z⁵/15 + …)
    let sum = 0;
    for (let n = 1, term = z; n <= TERMS; term *= (z * z) / (2 * n++ + 1)) sum += term;
    return Math.log(0.5 - Math.exp(logDensity) * sum);
  }

  // Laplace's continued fraction: P(Z > z) = density / (z + 1/(z + 2/(z + 3/…)))
  let denominator = z;
  for (let n = TERMS; n > 0; n--) denominator = z + n / denominator;
  return logDensity - Math.log(denominator);
}
