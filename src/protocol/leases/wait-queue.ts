import { ForgeError } from '../core/errors.js';
import type { Reply } from '../core/operations.js';
import type { Term } from '../core/term.js';
import type { Timer } from '../core/timers.js';
import type { LeaseResult } from './operations.js';
import { type LeaseSettings, MAX_LEASES } from './settings.js';

/** A waiter is sent to ask again this often, which shows that it is still there. It keeps its place. */
export const WAIT_MS = 2000;
export const NOT_HELD = { value: { type: 'notHeld' } } as const;
const MAX_WAITERS = MAX_LEASES;

interface Waiter {
  /** Missing while it has been sent to ask again. */
  readonly reply?: Reply<LeaseResult>;
  readonly timer: Timer;
}

/**
 * The rivals for each lease, first come first served. The next one is woken and must ask again, rather than be
 * granted outright: it may have died while it waited, and would then hold the lease up for a whole ttl.
 */
export class WaitQueue {
  readonly #queues = new Map<string, Map<string, Waiter>>();
  #size = 0;

  constructor(
    private readonly term: Term<never>,
    private readonly settings: LeaseSettings,
    private readonly isFree: (name: string) => boolean,
  ) {}

  isNext(name: string, claim: string): boolean {
    const [first = claim] = this.#queues.get(name)?.keys() ?? [];
    return first === claim;
  }

  enqueue(name: string, claim: string, reply: Reply<LeaseResult>): void {
    if (this.#size >= MAX_WAITERS && !this.#queues.get(name)?.has(claim)) {
      throw new ForgeError(
        'LIMIT_EXCEEDED',
        `${MAX_WAITERS} claims are waiting for leases, which is the limit. Abort some.`,
      );
    }
    this.#put(name, claim, { reply, timer: this.term.afterAbout(WAIT_MS, () => this.#wake(name, claim)) });
  }

  /** For a claim that may not have the lease just now, and must not hold up the others. */
  putOff(name: string, claim: string, reply: Reply<LeaseResult>): void {
    this.remove(name, claim);
    this.term.afterAbout(this.settings.heartbeatMs, () => reply(NOT_HELD));
  }

  remove(name: string, claim: string): void {
    const queue = this.#queues.get(name);
    const waiter = queue?.get(claim);
    if (!queue || !waiter) return;
    waiter.timer.cancel();
    waiter.reply?.(NOT_HELD);
    queue.delete(claim);
    this.#size--;
    if (queue.size === 0) this.#queues.delete(name);
    this.wakeNext(name);
  }

  wakeNext(name: string): void {
    const [first] = this.#queues.get(name)?.keys() ?? [];
    if (first !== undefined && this.isFree(name)) this.#wake(name, first);
  }

  #wake(name: string, claim: string): void {
    const reply = this.#queues.get(name)?.get(claim)?.reply;
    if (!reply) return;
    // An election timeout is at least five round trips.
    const patienceMs = this.settings.electionTimeoutMs / 4;
    this.#put(name, claim, { timer: this.term.after(patienceMs, () => this.remove(name, claim)) });
    reply(NOT_HELD);
  }

  #put(name: string, claim: string, waiter: Waiter): void {
    const queue = this.#queues.get(name) ?? new Map<string, Waiter>();
    const earlier = queue.get(claim);
    earlier?.timer.cancel();
    if (!earlier) this.#size++;
    this.#queues.set(name, queue.set(claim, waiter));
  }
}
