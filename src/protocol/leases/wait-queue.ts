import { ForgeError } from '../core/errors.js';
import type { Timer } from '../core/timers.js';
import type { Respond } from '../quorum/messages.js';
import { MAX_LEASES } from '../quorum/settings.js';
import type { Term } from '../quorum/term.js';

/** A waiter is sent to ask again this often, which shows that it is still there. It keeps its place. */
export const WAIT_MS = 2000;
const MAX_WAITERS = MAX_LEASES;

interface Waiter {
  /** Missing while it has been sent to ask again. */
  readonly respond?: Respond;
  readonly timer: Timer;
}

/**
 * The rivals for each lease, first come first served. The next one is woken and must ask again, rather than be
 * granted outright: it may have died while it waited, and would then hold the lease up for a whole ttl.
 */
export class WaitQueue {
  readonly #term: Term;
  readonly #isFree: (name: string) => boolean;
  readonly #queues = new Map<string, Map<string, Waiter>>();
  #size = 0;

  constructor(term: Term, isFree: (name: string) => boolean) {
    this.#term = term;
    this.#isFree = isFree;
  }

  isNext(name: string, claim: string): boolean {
    const [first = claim] = this.#queues.get(name)?.keys() ?? [];
    return first === claim;
  }

  enqueue(name: string, claim: string, respond: Respond): void {
    if (this.#size >= MAX_WAITERS && !this.#queues.get(name)?.has(claim)) {
      throw new ForgeError(
        'LIMIT_EXCEEDED',
        `${MAX_WAITERS} claims are waiting for leases, which is the limit. Abort some.`,
      );
    }
    this.#put(name, claim, { respond, timer: this.#term.afterAbout(WAIT_MS, () => this.#wake(name, claim)) });
  }

  /** For a claim that may not have the lease just now, and must not hold up the others. */
  putOff(name: string, claim: string, respond: Respond): void {
    this.remove(name, claim);
    this.#term.afterAbout(this.#term.context.settings.heartbeatMs, () => respond({ type: 'notHeld' }));
  }

  remove(name: string, claim: string): void {
    const queue = this.#queues.get(name);
    const waiter = queue?.get(claim);
    if (!queue || !waiter) return;
    waiter.timer.cancel();
    waiter.respond?.({ type: 'notHeld' });
    queue.delete(claim);
    this.#size--;
    if (queue.size === 0) this.#queues.delete(name);
    this.wakeNext(name);
  }

  wakeNext(name: string): void {
    const [first] = this.#queues.get(name)?.keys() ?? [];
    if (first !== undefined && this.#isFree(name)) this.#wake(name, first);
  }

  #wake(name: string, claim: string): void {
    const respond = this.#queues.get(name)?.get(claim)?.respond;
    if (!respond) return;
    // An election timeout is at least five round trips.
    const patienceMs = this.#term.context.settings.electionTimeoutMs / 4;
    this.#put(name, claim, { timer: this.#term.after(patienceMs, () => this.remove(name, claim)) });
    respond({ type: 'notHeld' });
  }

  #put(name: string, claim: string, waiter: Waiter): void {
    const queue = this.#queues.get(name) ?? new Map<string, Waiter>();
    const earlier = queue.get(claim);
    earlier?.timer.cancel();
    if (!earlier) this.#size++;
    this.#queues.set(name, queue.set(claim, waiter));
  }
}
