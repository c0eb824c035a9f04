import type { Operations } from '../core/operations.js';
import { internal, name, only, returns, wholeNumber } from '../core/schemas.js';
import type { Done } from '../core/term.js';

/** Schedules and cooldowns together. */
export const MAX_SCHEDULES = 1000;
/** A tick is skipped if nobody has taken it by then, or by the next one. */
export const MAX_LATENESS_MS = 60_000;

/** What sound wall clocks may differ by. */
export const MAX_SKEW_MS = 1000;

/** From the holder of the schedule's lease. */
export interface TickClaim {
  readonly name: string;
  readonly token: number;
  /** How many ticks it has run under that lease, so that asking again is harmless. */
  readonly runs: number;
  readonly tickMs: number;
  /** From then on it is too late. */
  readonly untilMs: number;
}

/** The times are the cluster's. */
export interface TickVerdict {
  readonly type: 'tick';
  /** The run's fencing token, or zero if it is not to run. */
  readonly token: number;
  readonly nowMs: number;
  /** No tick up to this one is left to run. */
  readonly spentMs: number;
}

export interface LastRun {
  readonly type: 'lastRun';
  /** Zero if there has been none. */
  readonly atMs: number;
}

const owner = 'leader';

export const SCHEDULE_OPERATIONS = {
  claimTick: { owner, input: internal<TickClaim>(), result: returns<TickVerdict>() },
  claimRun: {
    owner,
    summary: 'Begins a cooldown under a lease that is held. The token is zero if the last one has not passed.',
    input: only({ name, token: wholeNumber, cooldownMs: wholeNumber }),
    result: returns<TickVerdict>(),
  },
  readLastRun: { owner, input: internal<{ name: string }>(), result: returns<LastRun>(), isReading: true },
  dropSchedule: {
    owner,
    summary: 'Forgets the last run of a schedule or a cooldown.',
    input: only({ name }),
    result: returns<Done>(),
  },
} as const satisfies Operations;
