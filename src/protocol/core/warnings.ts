const GAP_MS = 60_000;

/** Lets a warning through at most once a minute. */
export class Throttle {
  readonly #passedAtMs = new Map<string, number>();

  admits(code: string, nowMs: number): boolean {
    if (nowMs - (this.#passedAtMs.get(code) ?? Number.NEGATIVE_INFINITY) < GAP_MS) return false;
    this.#passedAtMs.set(code, nowMs);
    return true;
  }
}
