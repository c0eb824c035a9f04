import { drawId } from './random.js';
import type { Scheduler } from './runtime.js';
import type { Timer } from './timers.js';

const MAX_UNTIMED = 4096;

interface Pending<State> {
  readonly state: State;
  readonly expiresAtMs: number;
  readonly deadline: Timer | undefined;
  retry?: Timer;
}

/** Calls to other members that await an answer. It gives each an id, a deadline and a retry timer, which end with it. */
export class PendingRequests<State> {
  readonly #pending = new Map<number, Pending<State>>();

  /** Ids are random unless said otherwise, so that an answer from before a restart, or a replayed one, matches nothing. */
  constructor(
    private readonly runtime: Scheduler,
    private readonly nextId = (): number => drawId(runtime.random),
  ) {}

  get ids(): number[] {
    return [...this.#pending.keys()];
  }

  get size(): number {
    return this.#pending.size;
  }

  /** Without `onTimeout` it wakes nobody: it is forgotten once it is too old, or when too many are open. */
  open(state: State, timeoutMs: number, onTimeout?: () => void): number {
    const { nowMs } = this.runtime;
    for (const [id, { deadline, expiresAtMs }] of this.#pending) {
      if (deadline || (expiresAtMs >= nowMs && this.size < MAX_UNTIMED)) break;
      this.take(id);
    }
    const id = this.nextId();
    const deadline = onTimeout && this.runtime.after(timeoutMs, () => this.take(id) && onTimeout());
    this.#pending.set(id, { state, expiresAtMs: nowMs + timeoutMs, deadline });
    return id;
  }

  get(id: number): State | undefined {
    const pending = this.#pending.get(id);
    return pending && (pending.deadline || pending.expiresAtMs >= this.runtime.nowMs) ? pending.state : undefined;
  }

  /** Closes a request, and returns it if it was still open. */
  take(id: number): State | undefined {
    const state = this.get(id);
    const pending = this.#pending.get(id);
    pending?.deadline?.cancel();
    pending?.retry?.cancel();
    this.#pending.delete(id);
    return state;
  }

  /** Replaces its last retry. */
  retryAfter(id: number, delayMs: number, retry: () => void): void {
    const pending = this.#pending.get(id);
    pending?.retry?.cancel();
    if (pending) pending.retry = this.runtime.afterAbout(delayMs, retry);
  }
}
