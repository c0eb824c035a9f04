import type { Timer } from '../core/timers.js';
import type { Leadership } from '../raft/leadership.js';
import type { Replica } from '../raft/replica.js';
import type { Context } from './context.js';
import type { Change, Ledger } from './features.js';

/** The right to act as leader. Whatever is scheduled through it lapses with the lease, so a deposed leader's timers do nothing. */
export class Term {
  #isOver = false;

  constructor(
    readonly context: Context,
    readonly replica: Replica,
    readonly leadership: Leadership,
  ) {}

  get isValid(): boolean {
    return !this.#isOver && this.leadership.isServing;
  }

  get ledger(): Ledger {
    return this.replica.ledger;
  }

  get nowMs(): number {
    return this.context.runtime.nowMs;
  }

  after(delayMs: number, action: () => void): Timer {
    return this.context.runtime.after(delayMs, () => this.#ifValid(action));
  }

  afterAbout(delayMs: number, action: () => void): Timer {
    return this.context.runtime.afterAbout(delayMs, () => this.#ifValid(action));
  }

  propose(change: Change, onApplied?: () => void): void {
    this.leadership.propose(change, onApplied && (() => this.#ifValid(onApplied)));
  }

  end(): void {
    this.#isOver = true;
  }

  /** Once anything has been skipped the tenure's own records are incomplete, so it never resumes. */
  #ifValid(action: () => void): void {
    if (this.isValid) action();
    else this.end();
  }
}
