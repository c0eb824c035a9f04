export interface QuorumSettings {
  readonly heartbeatMs: number;
  readonly electionTimeoutMs: number;
  readonly evictAfterMs: number;
  /** How far any clock's rate may be from true, either way. */
  readonly maxClockDrift: number;
  readonly maxLeaseTtlMs: number;
  /** The least generation that tokens may have. */
  readonly generation: number;
}

export interface RaftSettings extends QuorumSettings {
  /** Only for founding. From then on the log names the voters. */
  readonly voters: readonly string[];
  readonly compactAfterEntries: number;
}

export const DEFAULT_QUORUM_SETTINGS: QuorumSettings = {
  heartbeatMs: 100,
  electionTimeoutMs: 1000,
  evictAfterMs: 300_000,
  // chrony slews a clock by up to 8.3% by default.
  maxClockDrift: 0.1,
  maxLeaseTtlMs: 60_000,
  generation: 0,
};

export const COMPACT_AFTER_ENTRIES = 2000;
export const MAX_VOTERS = 9;
export const MAX_LEASES = 10_000;
export const MIN_LEASE_TTL_MS = 100;
/** An election timeout must hold this many heartbeats, and should hold this many round trips. */
export const BEATS_PER_TIMEOUT = 5;
/** How long a node that has met nobody waits for a twin, or an earlier quorum, to show itself before it acts alone. */
export const ALONE_MS = 1500;

/** How long a call waits for a leader: long enough to see one election through, but short enough to count as prompt. */
export function patienceMs({ electionTimeoutMs }: QuorumSettings): number {
  return Math.min(2.5 * electionTimeoutMs, 3500);
}
