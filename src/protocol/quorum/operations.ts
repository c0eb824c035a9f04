import * as v from 'valibot';
import type { CallOf, Operations } from '../core/operations.js';
import { internal, memberId, only, returns } from '../core/schemas.js';
import type { Done } from '../core/term.js';
import { LEASE_OPERATIONS, LEASE_READINGS } from '../leases/operations.js';
import { ROSTER_OPERATIONS } from '../roster/operations.js';
import { SCHEDULE_OPERATIONS } from '../schedules/operations.js';
import { SHARD_OPERATIONS } from '../shards/operations.js';

/** The quorum, as one node sees it. */
export interface QuorumStatus {
  /** `leader` only while its lease is valid. `member` on a node that is not a voter. */
  readonly role: 'leader' | 'candidate' | 'follower' | 'member';
  readonly term: number;
  readonly leader: string | null;
  readonly voters: readonly string[];
  /** Advice. Only a lease is a guarantee. */
  readonly quorate: boolean;
  readonly generation: number;
  /** Voters and members of the roster that this node has no word of, so that `members()` does not list them. */
  readonly missing: readonly string[];
  /** What stands in the way, each with its remedy. */
  readonly problems: readonly string[];
}

/** What a recovery does, or would do. */
export interface Recovery {
  readonly generation: number;
  readonly droppedVoters: readonly string[];
  readonly droppedLeases: number;
  readonly embargoMs: number;
}

export interface RecoveryRequest {
  readonly isConfirmed: boolean;
  readonly wallClockMs: number;
  /** The highest that this node's tokens have come from, which its store may not know. */
  readonly lastGeneration?: number;
  /** The operator's own choice. */
  readonly generation?: number;
}

export const VOTER_OPERATIONS = {
  addVoter: {
    owner: 'leader',
    summary: 'Makes a running member a voter.',
    input: only({ id: memberId }),
    result: returns<Done>(),
  },
  removeVoter: {
    owner: 'leader',
    summary: 'Takes a voter’s vote away.',
    input: only({ id: memberId }),
    result: returns<Done>(),
  },
  /** With no `id`, to any voter but `awayFrom`. */
  transferLeadership: { owner: 'leader', input: internal<{ id: string; awayFrom: string }>(), result: returns<Done>() },
} as const satisfies Operations;

/** What a node can ask of its quorum, whichever back end that is. Asking the leader again is always harmless. */
export const QUORUM_OPERATIONS = {
  quorumStatus: { owner: 'quorum', input: internal(), result: returns<QuorumStatus>() },
  transfer: {
    owner: 'quorum',
    summary: 'Hands leadership to this voter, or to the fittest other one.',
    input: only({ id: v.optional(memberId) }),
    result: returns<Done>(),
  },
  startRecovery: { owner: 'quorum', input: internal<RecoveryRequest>(), result: returns<Recovery>() },
  /** The node is about to stop: it is to hand over what it leads, and not lead again. */
  retire: { owner: 'quorum', input: internal(), result: returns() },
  ...VOTER_OPERATIONS,
  ...LEASE_OPERATIONS,
  ...LEASE_READINGS,
  ...SHARD_OPERATIONS,
  ...SCHEDULE_OPERATIONS,
  ...ROSTER_OPERATIONS,
} as const satisfies Operations;

export type QuorumCall = CallOf<typeof QUORUM_OPERATIONS>;
export type LeaderCall = CallOf<typeof QUORUM_OPERATIONS, 'leader'>;
export type LeaderResult = (typeof QUORUM_OPERATIONS)[LeaderCall['type']]['result'];
