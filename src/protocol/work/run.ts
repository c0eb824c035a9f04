import type { Failure } from '../core/errors.js';
import type { Timer } from '../core/timers.js';
import type { Hold, RunnerContext, RunView } from './io.js';

export const ENDED: Failure = { code: 'LEASE_RELEASED', message: 'This work has ended.' };

export type RunTerms = Pick<RunView, 'token' | 'shard' | 'tickMs'>;

/** It returned, it threw, or it was still going when its time to drain was up. */
export type RunEnd = { readonly error?: string } | 'overdue';

/** One call of the users' function. Asked to yield, it stays valid until it settles, or its time to drain is up. */
export class Run implements RunView {
  readonly token: number;
  readonly shard: number | undefined;
  readonly tickMs: number | undefined;
  readonly startedAtMs: number;
  reason: Failure | undefined;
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

  askToYield(reason: Failure): void {
    if (this.reason) return;
    this.#abort(reason);
    this.#deadline = this.context.after(this.drainTimeoutMs, () => this.end('overdue'));
  }

  /** It is still waited for, so that this process does not start the same work beside it. */
  lose(failure: Failure): void {
    this.#isVoid = true;
    this.askToYield(failure);
  }

  end(end: RunEnd): void {
    if (this.#isOver) return;
    const wasAsked = this.reason !== undefined;
    this.#isOver = this.#isVoid = true;
    this.#deadline?.cancel();
    // For whatever it has left behind.
    if (!wasAsked) this.#abort(ENDED);
    this.onEnd(end, wasAsked);
  }

  #abort(reason: Failure): void {
    this.reason = reason;
    this.context.perform({ type: 'abort', run: this });
  }
}
