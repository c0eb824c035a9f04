/** Of an even count, the lower of the middle two, so that one slow sample never decides. */
export function median(values: readonly number[]): number | undefined {
  return values.toSorted((a, b) => a - b)[(values.length - 1) >> 1];
}
