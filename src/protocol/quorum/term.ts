import { ForgeError } from '../core/errors.js';
import { stamp } from '../core/fencing.js';
import type { Term } from '../core/term.js';
import type { Timer } from '../core/timers.js';
import type { Lineage } from '../raft/stored.js';
import type { LogCommand } from './commands.js';
import type { QuorumContext } from './io.js';
import type { LogProgress } from './messages.js';

/** The longest that a lazy command waits for company. */
const LAZY_MS = 5;

/** What a back end gives its leader: a log that no other can append to, and a bound on every other leader's lease. */
export interface FencedLog {
  /** It holds the leader's lease, and the state machine has all that earlier leaders decided. */
  readonly isServing: boolean;
  /** Until then an earlier leader may believe in its lease. */
  readonly soleFromMs: number;
  readonly position: Lineage & { readonly term: number };
  readonly lastIndex: number;
  readonly commitIndex: number;
  /** For members to remember, if the log is in a store that might go back. */
  readonly progress?: LogProgress;
  /** `onApplied` is called once the command is durable and applied, and never if this term ends first. */
  propose(command: LogCommand, onApplied?: () => void): unknown;
  isStoredByAll(index: number): boolean;
}

export class LeaderTerm implements Term<LogCommand> {
  #isOver = false;
  #lazy: LogCommand[] = [];
  #lazyTimer: Timer | undefined;

  constructor(
    readonly context: QuorumContext,
    readonly log: FencedLog,
  ) {}

  get isValid(): boolean {
    return !this.#isOver && this.log.isServing;
  }

  get nowMs(): number {
    return this.context.runtime.nowMs;
  }

  get soleSinceMs(): number {
    return Math.max(this.nowMs, this.log.soleFromMs);
  }

  get wallClockMs(): number {
    return this.context.wallClockMs();
  }

  get version(): number {
    return stamp(this.log.position.generation, this.log.commitIndex);
  }

  get commitIndex(): number {
    return this.log.commitIndex;
  }

  get nextToken(): number {
    return stamp(this.log.position.generation, this.log.lastIndex + this.#lazy.length + 1);
  }

  after(delayMs: number, action: () => void): Timer {
    return this.context.runtime.after(delayMs, () => this.ifValid(action));
  }

  afterAbout(delayMs: number, action: () => void): Timer {
    return this.context.runtime.afterAbout(delayMs, () => this.ifValid(action));
  }

  propose(command: LogCommand, onApplied: () => void): void {
    this.appendLazy();
    this.log.propose(command, () => this.ifValid(onApplied));
  }

  proposeLazily(command: LogCommand): void {
    this.#lazy.push(command);
    this.#lazyTimer ??= this.after(LAZY_MS, () => this.appendLazy());
  }

  appendLazy(): void {
    this.#lazyTimer?.cancel();
    this.#lazyTimer = undefined;
    for (const command of this.#lazy.splice(0)) this.log.propose(command);
  }

  isStoredByAll(index: number): boolean {
    return this.log.isStoredByAll(index);
  }

  end(): void {
    this.#isOver = true;
  }

  /** Once anything has been skipped the features' own records are incomplete, so the term never resumes. */
  ifValid(action: () => void): void {
    try {
      if (this.isValid) action();
      else this.end();
    } catch (error) {
      // A feature's own proposal has no caller to tell.
      if (!(error instanceof ForgeError && error.code === 'NOT_SUPPORTED')) throw error;
      this.context.runtime.warn('UPGRADE_PENDING', error.message);
    }
  }
}
