import type { RaftSettings } from '../raft/host.js';
import { COMMAND_LEVELS } from './commands.js';

export interface QuorumSettings {
  readonly heartbeatMs: number;
  readonly electionTimeoutMs: number;
  readonly evictAfterMs: number;
  /** How far any clock's rate may be from true, either way. */
  readonly maxClockDrift: number;
  readonly maxLeaseTtlMs: number;
  /** The least generation that tokens may have. */
  readonly generation: number;
  /** Missing with embedded voters. */
  readonly store?: string;
}

export interface StoreSettings extends QuorumSettings {
  readonly store: 'etcd' | 'postgres';
  readonly compactAfterEntries: number;
}

/** For a quorum of embedded voters. */
export interface VoterSettings extends QuorumSettings, RaftSettings {
  /** Only for the bootstrap. From then on the log names the voters. */
  readonly voters: readonly string[];
  readonly commandLevels: typeof COMMAND_LEVELS;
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

/** What users cannot set. The simulator does, to compact sooner and to play other versions. */
export const BUILT_IN_SETTINGS = {
  compactAfterEntries: 2000,
  commandLevels: COMMAND_LEVELS,
  featureLevel: Math.max(...Object.values(COMMAND_LEVELS)),
};

/** Fewer than for voters, since each new leader reads the whole log. */
export const COMPACT_STORE_AFTER_ENTRIES = 500;

export const MAX_VOTERS = 9;
/** How long a new voter has to fetch the log. */
export const CATCH_UP_MS = 6000;

/** How long a call waits for a leader: long enough to see one election through, but short enough to count as prompt. */
export function patienceMs({ electionTimeoutMs }: QuorumSettings): number {
  return Math.min(2.5 * electionTimeoutMs, 3500);
}
