import { isLoopback, parseAddress } from '../../core/address.js';
import { median } from '../../core/statistics.js';
import type { Context } from '../view/context.js';

const PEERS = 5;
const LAG_MEMORY_BEATS = 2;
const PROBES_REMEMBERED = 16;
/** At 30% loss about one answer in thirty is late. */
const MAX_LATE_ANSWERS = 2;

/**
 * What this node can tell of its own link (local health, after Lifeguard). It judges by the answers that do arrive,
 * because members that are dead give none, and so never make it look ill.
 */
export class LocalHealth {
  /** The latest figure for each of the peers that answered last. */
  #delays: readonly { readonly id: string; readonly ms: number; readonly atMs: number }[] = [];
  #wereLate: readonly boolean[] = [];
  #heardAtMs = -Infinity;
  #answeredAtMs = -Infinity;
  #promptAtMs = -Infinity;
  readonly #refusedAtMs = { here: -Infinity, elsewhere: -Infinity };

  constructor(private readonly context: Context) {}

  /** Its probes keep needing many tries. */
  get isLossy(): boolean {
    return this.#wereLate.filter(Boolean).length > MAX_LATE_ANSWERS;
  }

  /** Some host has lately refused a connection, so packets get there and back. Its own counts only if every member is on it. */
  get hearsRefusals(): boolean {
    const { runtime, settings, table } = this.context;
    const sinceMs = runtime.nowMs - 2 * settings.detector.fallbackTimeoutMs;
    const { here, elsewhere } = this.#refusedAtMs;
    return elsewhere > sinceMs || (here > sinceMs && table.records().every(({ addr }) => this.#isOnThisHost(addr)));
  }

  /** Whether a silence that began then is more likely this node's fault than the other's. */
  isInDoubtSince(sinceMs: number): boolean {
    return !this.wasAnsweredSince(sinceMs) || this.isLossy;
  }

  /** Merely hearing others does not show that they can hear this node. */
  wasAnsweredSince(sinceMs: number): boolean {
    return this.#answeredAtMs >= sinceMs;
  }

  /** Packets have come in since then, but no answer in good time. Peers that are gone would send neither. */
  isCongestedSince(sinceMs: number): boolean {
    return this.#heardAtMs > sinceMs && this.#promptAtMs < sinceMs;
  }

  /**
   * How much later than usual the other peers are answering. When most are late, this node or the network is overloaded,
   * and retries at the usual pace would keep it so. One peer alone says nothing of the rest.
   */
  lagMsBeside(probedId: string): number {
    const { runtime, settings } = this.context;
    const sinceMs = runtime.nowMs - LAG_MEMORY_BEATS * settings.detector.heartbeatIntervalMs;
    const delaysMs = this.#delays.filter(({ id, atMs }) => id !== probedId && atMs >= sinceMs).map(({ ms }) => ms);
    return delaysMs.length < 2 ? 0 : (median(delaysMs) as number);
  }

  heardSomeone(): void {
    this.#heardAtMs = this.context.runtime.nowMs;
  }

  answered(isPrompt: boolean): void {
    this.#answeredAtMs = this.context.runtime.nowMs;
    if (isPrompt) this.#promptAtMs = this.#answeredAtMs;
  }

  refused(addr: string): void {
    this.#refusedAtMs[this.#isOnThisHost(addr) ? 'here' : 'elsewhere'] = this.context.runtime.nowMs;
  }

  echoed(id: string, delayMs: number): void {
    const others = this.#delays.filter((delay) => delay.id !== id);
    this.#delays = [...others.slice(1 - PEERS), { id, ms: delayMs, atMs: this.context.runtime.nowMs }];
  }

  probeAnswered(wasLate: boolean): void {
    this.#wereLate = [...this.#wereLate.slice(1 - PROBES_REMEMBERED), wasLate];
  }

  #isOnThisHost(addr: string): boolean {
    const host = parseAddress(addr)?.host ?? '';
    return isLoopback(host) || host === parseAddress(this.context.table.self.addr)?.host;
  }
}
