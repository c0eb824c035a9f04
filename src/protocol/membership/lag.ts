import { median } from '../median.js';

const PEERS = 5;

/**
 * How much later than usual this node's peers are answering. When most of them are late, this node or the network
 * is overloaded, and retries at the usual pace would keep it so.
 */
export class Lag {
  /** The latest figure for each of the peers that answered last. */
  readonly #delays = new Map<string, { readonly ms: number; readonly atMs: number }>();

  answered(id: string, delayMs: number, nowMs: number): void {
    this.#delays.delete(id);
    this.#delays.set(id, { ms: delayMs, atMs: nowMs });
    if (this.#delays.size > PEERS) this.#delays.delete(this.#delays.keys().next().value as string);
  }

  /** The median of the recent figures. One peer alone says nothing of the rest, and the probed one is left out. */
  msBeside(probedId: string, sinceMs: number): number {
    const delaysMs = [...this.#delays].flatMap(([id, { ms, atMs }]) => (id !== probedId && atMs >= sinceMs ? ms : []));
    return delaysMs.length < 2 ? 0 : (median(delaysMs) as number);
  }
}
