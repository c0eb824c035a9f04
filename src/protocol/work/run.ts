import type { Failure } from '../core/errors.js';
import type { Timer } from '../core/timers.js';
import type { Delivery } from '../messaging/responder.js';
import type { Hold, RunnerContext, RunView } from './io.js';

export const ENDED: Failure = { code: 'LEASE_RELEASED', message: 'This work has ended.' };

const OVERDUE: Failure = {
  code: 'LEASE_LOST',
  message: 'The shard had to move before its handler had settled. Have it end sooner, or raise "drainTimeoutMs".',
};

export type RunTerms = Pick<RunView, 'token' | 'shard' | 'tickMs'>;

/** It returned, it threw, or it was still going when its time to drain was up. */
export type RunEnd = { readonly error?: string } | 'overdue';

/**
 * One call of the users' function, with the requests that are handled under it. Asked to yield, it stops taking them,
 * and stays valid until all has settled, or its time to drain is up.
 */
export class Run implements RunView {
  readonly token: number;
  readonly shard: number | undefined;
  readonly tickMs: number | undefined;
  readonly startedAtMs: number;
  reason: Failure | undefined;
  #deliveries: Set<Delivery> | undefined;
  /** How its function ended, if requests have outlasted that. */
  #end: { readonly how: RunEnd; readonly wasAsked: boolean } | undefined;
  /** Set while its signal waits for those requests. */
  #patience: Timer | undefined;
  #isVoid = false;
  #isOver = false;
  #deadline: Timer | undefined;

  constructor(
    private readonly context: RunnerContext,
    readonly hold: Hold,
    { token, shard, tickMs }: RunTerms,
    private readonly drainTimeoutMs: number,
    private readonly onEnd: (end: RunEnd, wasAsked: boolean) => void,
  ) {
    this.token = token;
    this.shard = shard;
    this.tickMs = tickMs;
    this.startedAtMs = context.nowMs;
  }

  get claim(): string {
    return this.hold.claim;
  }

  get validUntilMs(): number {
    return this.#isVoid ? -Infinity : this.hold.validUntilMs;
  }

  /** Whether it takes a request now. */
  enter(delivery: Delivery): boolean {
    if ((this.reason && !this.#isStuck) || this.validUntilMs <= this.context.nowMs) return false;
    this.#deliveries ??= new Set();
    this.#deliveries.add(delivery);
    return true;
  }

  leave(delivery: Delivery): void {
    if (!this.#deliveries?.delete(delivery) || this.#deliveries.size > 0) return;
    if (this.#patience) this.#abort();
    if (this.#end) this.end(this.#end.how);
  }

  /** Its requests get half the time, so that the state which it saves on its signal has all their changes. */
  askToYield(reason: Failure): void {
    if (this.reason) return;
    this.reason = reason;
    if (this.#deliveries?.size) this.#patience = this.context.after(this.drainTimeoutMs / 2, () => this.#abort());
    else this.#abort();
    this.#deadline = this.context.after(this.drainTimeoutMs, () => this.end('overdue'));
  }

  /** It is still waited for, so that this process does not start the same work beside it. */
  lose(failure: Failure): void {
    this.askToYield(failure);
    this.#void(failure);
  }

  end(how: RunEnd): void {
    if (this.#isOver) return;
    const wasAsked = this.#end?.wasAsked ?? this.reason !== undefined;
    // Its signal aborts, for whatever it has left behind.
    this.askToYield(ENDED);
    if (how !== 'overdue' && this.#deliveries?.size) {
      this.#end = { how, wasAsked };
      return;
    }
    this.#isOver = true;
    this.#deadline?.cancel();
    this.#void(OVERDUE);
    this.onEnd(how, wasAsked);
  }

  /** A handler may be waiting for a request to its own shard. So a drain that makes no headway lets more in for a while. */
  get #isStuck(): boolean {
    const leftMs = (this.#patience?.atMs ?? -Infinity) - this.context.nowMs;
    return !this.#end && leftMs <= 0.4 * this.drainTimeoutMs && leftMs > 0.2 * this.drainTimeoutMs;
  }

  #void(failure: Failure): void {
    this.#isVoid = true;
    if (this.#patience) this.#abort();
    for (const delivery of this.#deliveries ?? []) delivery.abort(failure);
  }

  #abort(): void {
    this.#patience?.cancel();
    this.#patience = undefined;
    this.context.perform({ type: 'abort', run: this });
  }
}
