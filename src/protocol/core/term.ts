import type { Timer } from './timers.js';

const COALESCE_MS = 20;

/**
 * The right to act as leader, as a feature sees it, whatever log is behind it. All that is scheduled or proposed
 * through it lapses with the leader's lease, so a deposed leader's timers and callbacks do nothing.
 */
export interface Term<Command> {
  readonly nowMs: number;
  /** No earlier leader acts from then on. It is the present, unless this one was elected early. */
  readonly soleSinceMs: number;
  /** Unix time by this node's clock, which may be wrong. For people to read, and for nothing to rest on. */
  readonly wallClockMs: number;
  readonly commitIndex: number;
  /** The token of the last entry that is committed. It orders the states of any two leaders. */
  readonly version: number;
  /** The fencing token of the next entry that is proposed. */
  readonly nextToken: number;
  after(delayMs: number, action: () => void): Timer;
  afterAbout(delayMs: number, action: () => void): Timer;
  /** Throws `NOT_SUPPORTED`, and appends nothing, while a voter does not know this kind of command. */
  propose(command: Command, onApplied: () => void): void;
  /** For a command that nobody waits for. It goes with the next one that is proposed, or by itself in a moment. */
  proposeLazily(command: Command): void;
  isStoredByAll(index: number): boolean;
}

/** Returns a trigger for `action`. All its calls within a moment share one run. */
export function coalesced(term: Term<never>, action: () => void): () => void {
  let isDue = false;
  return () => {
    if (isDue) return;
    isDue = true;
    term.afterAbout(COALESCE_MS, () => {
      isDue = false;
      action();
    });
  };
}

/** Where a call to the leader came from. */
export interface CallOrigin {
  readonly from: string;
  readonly boot: number;
  /** An earlier attempt may have done it already. */
  readonly isRetry: boolean;
}

export interface Origin<Notice> extends CallOrigin {
  /** Goes back the way that the call came, and may be lost. */
  tell(notice: Notice): void;
}

/** The result of a change that has nothing to tell. */
export interface Done {
  readonly type: 'done';
}

export const DONE: Done = { type: 'done' };
