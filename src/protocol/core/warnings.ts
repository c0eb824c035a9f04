export type WarningCode =
  | 'ADVERTISE_UNREACHABLE'
  | 'BAD_TRAFFIC'
  | 'CLOCK_SKEW'
  | 'DAEMON_LOST'
  | 'DRAIN_TIMED_OUT'
  | 'ETCD_UNAVAILABLE'
  | 'EVENTS_DROPPED'
  | 'ACTOR_RESTARTED'
  | 'HOST_STUCK'
  | 'NOT_JOINED'
  | 'OWN_STALL'
  | 'POSTGRES_UNAVAILABLE'
  | 'QUORUM_CONFLICT'
  | 'QUORUM_NOT_FOUNDED'
  | 'SHARD_COUNT_MISMATCH'
  | 'STORAGE_FAILED'
  | 'STORE_RESTORED'
  | 'TABLE_FULL'
  | 'TIMEOUT_TOO_TIGHT'
  | 'UDP_BLOCKED'
  | 'UPGRADE_PENDING'
  | 'VOTER_STORE_LOST'
  | 'WORK_FAILED'
  | 'WORK_REFUSED'
  | 'WRONG_CLUSTER';

/** These are about the work of one process. */
export const WORK_WARNINGS: readonly WarningCode[] = [
  'WORK_FAILED',
  'WORK_REFUSED',
  'DRAIN_TIMED_OUT',
  'SHARD_COUNT_MISMATCH',
];

/** Something that an operator should mend, although the node goes on. */
export interface Warning {
  readonly event: 'warning';
  readonly code: WarningCode;
  readonly message: string;
}

/** Lets each code through at most once in so long: by default, a minute. */
export class Throttle {
  readonly #passedAtMs = new Map<string, number>();

  constructor(private readonly gapMs = 60_000) {}

  admits(code: string, nowMs: number): boolean {
    if (nowMs - (this.#passedAtMs.get(code) ?? -Infinity) < this.gapMs) return false;
    this.#passedAtMs.set(code, nowMs);
    return true;
  }
}
