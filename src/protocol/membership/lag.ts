import { median } from '../median.js';

const PEERS = 5;

/**
 * How much later than usual this node's peers are answering. When most of them are late, this node or the network
 * is overloaded, and retries at the usual pace would keep it so.
 */
export class Lag {
  /** The latest figure for each of the peers that answered last. */
  #delays: readonly { readonly id: string; readonly ms: number; readonly atMs: number }[] = [];

  answered(id: string, delayMs: number, nowMs: number): void {
    const others = this.#delays.filter((delay) => delay.id !== id);
    this.#delays = [...others.slice(1 - PEERS), { id, ms: delayMs, atMs: nowMs }];
  }

  /** The median of the recent figures. One peer alone says nothing of the rest, and the probed one is left out. */
  msBeside(probedId: string, sinceMs: number): number {
    const delaysMs = this.#delays.filter(({ id, atMs }) => id !== probedId && atMs >= sinceMs).map(({ ms }) => ms);
    return delaysMs.length < 2 ? 0 : (median(delaysMs) as number);
  }
}
