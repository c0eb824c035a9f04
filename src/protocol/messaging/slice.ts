const SLICE_MS = 5;

/** Messages hold the thread for only so long before the event loop gets a turn, so no flood keeps a lease from its renewal. */
export class Slice {
  #endsAtMs = -Infinity;

  isOver(nowMs: number): boolean {
    return nowMs >= this.#endsAtMs;
  }

  turned(nowMs: number): void {
    this.#endsAtMs = nowMs + SLICE_MS;
  }
}
