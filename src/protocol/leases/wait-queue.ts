import { ForgeError } from '../core/errors.js';
import type { Term } from '../core/term.js';
import type { Timer } from '../core/timers.js';
import type { Acquire, ClaimId, LeaseOrigin } from './operations.js';
import { MAX_WAITERS } from './settings.js';

/** A claim, as it last asked. */
export interface Waiter {
  readonly terms: Acquire;
  origin: LeaseOrigin;
  /** On the holder's clock. */
  sentAtMs: number;
  /** When that call arrived. */
  askedAtMs: number;
  timer?: Timer;
}

/** When it loses its place. A lease that it is granted now would end then too. */
export const expiryOf = ({ askedAtMs, terms }: Waiter): number => askedAtMs + terms.ttlMs;

/** The rivals for each lease, first come first served. A waiter keeps its place as long as it would keep a lease. */
export class WaitQueue {
  readonly #queues = new Map<string, Map<string, Waiter>>();
  #size = 0;

  constructor(private readonly term: Term<never>) {}

  get names(): string[] {
    return [...this.#queues.keys()];
  }

  waitersFor(name: string): Iterable<Waiter> {
    return this.#queues.get(name)?.values() ?? [];
  }

  /** Keeps a waiter's place for another ttl. Returns false if no claim waits on these terms. */
  keep(terms: Acquire, origin: LeaseOrigin, sentAtMs: number): boolean {
    const waiter = this.#queues.get(terms.name)?.get(keyOf(origin.from, terms));
    if (waiter?.terms.ttlMs !== terms.ttlMs) return false;
    waiter.origin = origin;
    waiter.sentAtMs = sentAtMs;
    waiter.askedAtMs = this.term.nowMs;
    return true;
  }

  /** Adds a claim at the end. */
  add(terms: Acquire, origin: LeaseOrigin, sentAtMs: number): void {
    this.remove(origin.from, terms);
    if (this.#size >= MAX_WAITERS) {
      const message = `${MAX_WAITERS} claims are waiting for leases, which is the limit. Abort some.`;
      throw new ForgeError('LIMIT_EXCEEDED', message);
    }
    const queue = this.#queues.get(terms.name) ?? new Map<string, Waiter>();
    const waiter: Waiter = { terms, origin, sentAtMs, askedAtMs: this.term.nowMs };
    this.#size++;
    this.#queues.set(terms.name, queue.set(keyOf(origin.from, terms), waiter));
    this.#dropWhenDue(waiter);
  }

  moveToFront(waiter: Waiter): void {
    const { origin, terms } = waiter;
    const queue = this.#queues.get(terms.name) ?? [];
    this.#queues.set(terms.name, new Map([[keyOf(origin.from, terms), waiter], ...queue]));
  }

  remove(holder: string, id: ClaimId): void {
    const queue = this.#queues.get(id.name);
    const waiter = queue?.get(keyOf(holder, id));
    if (!queue || !waiter) return;
    waiter.timer?.cancel();
    queue.delete(keyOf(holder, id));
    this.#size--;
    if (queue.size === 0) this.#queues.delete(id.name);
  }

  #dropWhenDue(waiter: Waiter): void {
    const leftMs = expiryOf(waiter) - this.term.nowMs;
    if (leftMs <= 0) this.remove(waiter.origin.from, waiter.terms);
    else waiter.timer = this.term.after(leftMs, () => this.#dropWhenDue(waiter));
  }
}

const keyOf = (holder: string, { claim }: ClaimId): string => `${holder}\n${claim}`;
