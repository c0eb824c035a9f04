const PEERS = 5;

/**
 * How much later than usual this node's peers are answering. When most of them are late, this node or the network
 * is overloaded, and retries at the usual pace would keep it so.
 */
export class Lag {
  /** The latest figure for each of the peers that answered last, so that one slow peer is outvoted. */
  readonly #delaysMs = new Map<string, number>();

  get ms(): number {
    return [...this.#delaysMs.values()].sort((a, b) => a - b)[(this.#delaysMs.size - 1) >> 1] ?? 0;
  }

  answered(id: string, delayMs: number): void {
    this.#delaysMs.delete(id);
    this.#delaysMs.set(id, delayMs);
    if (this.#delaysMs.size > PEERS) this.#delaysMs.delete(this.#delaysMs.keys().next().value as string);
  }
}
