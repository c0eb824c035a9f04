export const MAX_RESTARTS = 5;
const WINDOW_MS = 60_000;

/** An actor that keeps crashing will not be mended by one more restart. */
export class RestartBudget {
  #restartsMs: number[] = [];

  /** Returns false once the minute's restarts are used up. */
  spend(): boolean {
    const nowMs = performance.now();
    this.#restartsMs = [...this.#restartsMs.filter((atMs) => nowMs - atMs < WINDOW_MS), nowMs];
    return this.#restartsMs.length <= MAX_RESTARTS;
  }
}
