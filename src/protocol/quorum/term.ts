// A follower drops a message with a kind of entry that it does not know, so one such entry would stop every later
// commit. Each kind therefore has a feature level. Followers report theirs, the lowest goes into the configuration, and
// a command is proposed only when every voter has reached its level. The level always precedes such a command in the
// log, so every later leader knows not to make an older server a voter.

import { ForgeError } from '../core/errors.js';
import { stamp } from '../core/fencing.js';
import type { Term } from '../core/term.js';
import { listed, quote } from '../core/text.js';
import type { Timer } from '../core/timers.js';
import type { Leadership } from '../raft/leadership.js';
import type { Replica } from '../raft/replica.js';
import { type Change, isCommand } from '../raft/stored.js';
import type { LogCommand } from './commands.js';
import type { QuorumContext } from './io.js';

/** The longest that a lazy command waits for company. */
const LAZY_MS = 5;

/** A term on the embedded Raft. */
export class RaftTerm implements Term<LogCommand> {
  #isOver = false;
  #lazy: LogCommand[] = [];
  #lazyTimer: Timer | undefined;

  constructor(
    readonly context: QuorumContext,
    readonly replica: Replica<LogCommand>,
    readonly leadership: Leadership<LogCommand>,
  ) {}

  get isValid(): boolean {
    return !this.#isOver && this.leadership.isServing;
  }

  get nowMs(): number {
    return this.context.runtime.nowMs;
  }

  get soleSinceMs(): number {
    return Math.max(this.nowMs, this.leadership.soleFromMs);
  }

  get commitIndex(): number {
    return this.replica.commitIndex;
  }

  get nextToken(): number {
    return stamp(this.replica.hard.generation, this.replica.log.lastIndex + this.#lazy.length + 1);
  }

  after(delayMs: number, action: () => void): Timer {
    return this.context.runtime.after(delayMs, () => this.#ifValid(action));
  }

  afterAbout(delayMs: number, action: () => void): Timer {
    return this.context.runtime.afterAbout(delayMs, () => this.#ifValid(action));
  }

  propose(change: Change<LogCommand>, onApplied: () => void): void {
    const level = isCommand(change) ? this.context.settings.commandLevels[change.type] : 0;
    const outdated = level > 0 ? this.leadership.votersBelow(level) : [];
    if (outdated.length > 0) throw new ForgeError('NOT_SUPPORTED', upgradeNeeded(outdated));
    this.appendLazy();
    // The last answer that it waited for may have come in this very step.
    if (level > 0) this.leadership.raiseFeatureLevel();
    this.leadership.propose(change, () => this.#ifValid(onApplied));
  }

  proposeLazily(command: LogCommand): void {
    this.#lazy.push(command);
    this.#lazyTimer ??= this.after(LAZY_MS, () => this.appendLazy());
  }

  appendLazy(): void {
    this.#lazyTimer?.cancel();
    this.#lazyTimer = undefined;
    for (const command of this.#lazy.splice(0)) this.leadership.propose(command);
  }

  isStoredByAll(index: number): boolean {
    return this.leadership.followers.every(({ matchIndex }) => matchIndex >= index);
  }

  end(): void {
    this.#isOver = true;
  }

  /** Once anything has been skipped the features' own records are incomplete, so the term never resumes. */
  #ifValid(action: () => void): void {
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

export function upgradeNeeded(ids: readonly string[]): string {
  return `Not every voter is known to run a recent enough version for this. Upgrade ${listed(ids.map(quote))}, and start or remove any that is down.`;
}
