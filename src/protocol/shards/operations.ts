import { hashText } from '../core/hash.js';
import type { Operations } from '../core/operations.js';
import { internal, name, only, returns } from '../core/schemas.js';
import type { Done, Origin } from '../core/term.js';
import type { Place } from './shard-table.js';

export const MAX_SHARDS = 16_384;
export const MAX_SHARDS_IN_ALL = 4 * MAX_SHARDS;
export const MAX_GROUPS = 256;
export const MIN_WEIGHT = 0.001;
export const MAX_WEIGHT = 1000;
/** So many fit in one entry or call. */
export const SHARDS_PER_MESSAGE = 2000;

/** Users store data by its result, so it can never change. */
export const shardOf = (key: string, count: number): number => (hashText(key) >>> 0) % count;

/** Where a process takes the requests for its shards. No topic of a user's has a control character in it. */
export const seatTopic = (group: string, seat: number): string => `${group}\n${seat}`;

/** What has changed in a group's table after `since`, up to `version`. It is an answer, and a notice too. */
export interface ShardPage {
  readonly type: 'shards';
  readonly group: string;
  /** The version at which the group was made, and its count. Both are zero if there is none. */
  readonly epoch: number;
  readonly count: number;
  readonly since: number;
  readonly version: number;
  readonly places: readonly Place[];
  readonly isLast: boolean;
}

export type ShardOrigin = Origin<ShardPage>;

/** A process's word on a group. It says all that the leader needs, so any one may be lost or repeated. */
export interface Sync {
  readonly group: string;
  readonly count: number;
  readonly since: number;
  /** It would own shards, so the group is to be made if there is none. */
  readonly isOwner: boolean;
  /** Its seat's token, or zero. */
  readonly seat: number;
  /** That seat is to get no more shards. */
  readonly isLeaving: boolean;
  /** It has ended its work on these for good. */
  readonly yielded: readonly (readonly [shard: number, token: number])[];
}

/** `silent` if its node is not ALIVE, or it has stopped renewing. It then gets nothing new, and loses nothing. */
export const SEAT_STATES = ['active', 'silent', 'cordoned', 'leaving'] as const;
export type SeatState = (typeof SEAT_STATES)[number];

export interface SeatInfo {
  readonly seat: number;
  readonly id: string;
  readonly weight: number;
  readonly state: SeatState;
}

export interface SeatPage {
  readonly type: 'seats';
  readonly seats: readonly SeatInfo[];
  readonly isBalanced: boolean;
}

export interface GroupNames {
  readonly type: 'groups';
  readonly names: readonly string[];
}

const owner = 'leader';

export const SHARD_OPERATIONS = {
  /** For a while, the caller is also told of each change. */
  syncShards: { owner, input: internal<Sync>(), result: returns<ShardPage>() },
  readShards: {
    owner,
    input: internal<{ group: string; since: number }>(),
    result: returns<ShardPage>(),
    isReading: true,
  },
  /** One page, in order of token. */
  listSeats: {
    owner,
    input: internal<{ group: string; after: number }>(),
    result: returns<SeatPage>(),
    isReading: true,
  },
  listGroups: { owner, input: internal(), result: returns<GroupNames>(), isReading: true },
  dropGroup: { owner, summary: 'Forgets a group that runs nowhere.', input: only({ name }), result: returns<Done>() },
} as const satisfies Operations;
