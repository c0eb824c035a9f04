// The table of operations. The checks on a call, its way to its owner and its path on the control socket all come from
// its row, and the compiler holds each owner to a handler for it.

import * as v from 'valibot';
import { NETWORK_OPERATIONS } from '../actors/network/operations.js';
import type { WorkFigure } from '../actors/work/jobs.js';
import type { Reloaded } from '../config/reload.js';
import type { InputOf, Operations } from '../protocol/core/operations.js';
import { argument, memberId, name, nothing, only, returns, wholeNumber } from '../protocol/core/schemas.js';
import type { WarningCode } from '../protocol/core/warnings.js';
import type { Evidence } from '../protocol/diagnostics/evidence.js';
import type { Diagnosis } from '../protocol/diagnostics/finding.js';
import type { MemberHistory } from '../protocol/diagnostics/history.js';
import type { KeyListing } from '../protocol/diagnostics/operations.js';
import type { Readiness } from '../protocol/diagnostics/readiness.js';
import type { PastHolder } from '../protocol/leases/history.js';
import type { LeaseInfo, Renew } from '../protocol/leases/operations.js';
import { MEMBERSHIP_OPERATIONS } from '../protocol/membership/operations.js';
import { MESSAGE_OPERATIONS } from '../protocol/messaging/operations.js';
import { QUORUM_OPERATIONS, type QuorumStatus, type Recovery } from '../protocol/quorum/operations.js';
import type { SeatState } from '../protocol/shards/operations.js';

export interface About {
  readonly id: string;
  readonly addr: string;
  readonly cluster: string;
  readonly joined: boolean;
  /** It has not joined, and has no seed but itself. */
  readonly alone: boolean;
}

/** Why a member has its status, and how that has changed lately. */
export interface Explanation extends Evidence, MemberHistory {
  /** Only with a quorum. Null while its leader cannot be asked. */
  readonly holds?: Holdings | null;
}

/** What the quorum has granted to one member. */
export interface Holdings {
  readonly leases: readonly LeaseInfo[];
  /** One entry for each of its processes in each group. */
  readonly shards: readonly ({ readonly group: string } & Pick<GroupOwner, 'shards' | 'moving'>)[];
}

/** One lease. Its times are Unix times in ms. */
export interface LeaseDetail {
  readonly name: string;
  readonly held: (LeaseInfo & { readonly sinceMs: number }) | null;
  /** The members of the first hundred, in order. */
  readonly waiters: readonly string[];
  readonly waiterCount: number;
  /** The latest first. */
  readonly past: readonly PastHolder[];
  /** The last tick of a schedule, or the last start under a cooldown. */
  readonly lastRunMs: number | null;
}

/** A process in a group of shards. */
export interface GroupOwner {
  readonly id: string;
  readonly weight: number;
  readonly state: SeatState;
  readonly shards: readonly number[];
  /** Those of them that it is draining. */
  readonly moving: readonly number[];
}

export interface GroupInfo {
  readonly name: string;
  readonly count: number;
  /** No active owner is a whole shard over its share. */
  readonly balanced: boolean;
  readonly unowned: readonly number[];
  /** The oldest first. */
  readonly owners: readonly GroupOwner[];
}

export interface RecentWarning {
  readonly code: WarningCode;
  readonly message: string;
  readonly agoMs: number;
}

export interface Validity {
  /** Counted from before the call was made, on a monotonic clock. */
  readonly validForMs: number;
}

const owner = 'node';
const member = only({ id: memberId });
const recovery = only({ confirm: v.optional(v.boolean()), generation: v.optional(wholeNumber) });
/** Each of these sets many members to work. */
const maxConcurrent = 16;

/** Those that the host's thread carries out, mostly by putting together the answers of several actors. */
export const NODE_OPERATIONS = {
  about: {
    owner,
    summary: 'Who this node is, and whether it has joined.',
    isReading: true,
    input: nothing,
    result: returns<About>(),
  },
  readiness: {
    owner,
    summary: 'Whether this node should be sent work, and if not, why.',
    isReading: true,
    input: nothing,
    result: returns<Readiness>(),
  },
  warnings: {
    owner,
    summary: 'The latest warning of each code, from the last five minutes.',
    isReading: true,
    input: nothing,
    result: returns<RecentWarning[]>(),
  },
  jobs: {
    owner,
    summary: 'The singletons, schedules and groups that this node’s processes offer to run.',
    isReading: true,
    input: nothing,
    result: returns<readonly WorkFigure[]>(),
  },
  explain: {
    owner,
    summary: 'Why a member has its status, and what it holds.',
    isReading: true,
    input: member,
    result: returns<Explanation>(),
  },
  doctor: {
    owner,
    summary: 'Tries the links among members, and compares their settings.',
    isReading: true,
    input: nothing,
    result: returns<Diagnosis>(),
    maxConcurrent,
  },
  keys: {
    owner,
    summary: 'The fingerprint of each key, and who holds it.',
    isReading: true,
    input: nothing,
    result: returns<KeyListing>(),
    maxConcurrent,
  },
  forget: {
    owner,
    summary: 'Drops a DEAD member from every table, and from the roster.',
    input: member,
    result: returns(),
  },
  reload: { owner, summary: 'Reads the settings again.', input: nothing, result: returns<Reloaded>() },
  leave: { owner, summary: 'Stops this node for good, once its work has moved.', input: nothing, result: returns() },
  status: {
    owner,
    summary: 'The quorum: its leader, its voters, and what is wrong.',
    isReading: true,
    input: nothing,
    result: returns<QuorumStatus>(),
  },
  leases: {
    owner,
    summary: 'Every lease that is held.',
    isReading: true,
    input: nothing,
    result: returns<LeaseInfo[]>(),
  },
  lease: {
    owner,
    summary: 'One lease: its holder, waiters and last holders.',
    isReading: true,
    input: only({ name }),
    result: returns<LeaseDetail>(),
  },
  revoke: { owner, summary: 'Ends a lease’s renewals.', input: only({ name }), result: returns<LeaseInfo>() },
  acquireLease: {
    owner,
    summary: 'Waits for a lease, for at most `waitMs` if that is given. Renew it before you rely on it.',
    input: only({ name, ttlMs: v.optional(wholeNumber), waitMs: v.optional(wholeNumber) }),
    result: returns<Renew>(),
    mayWait: true,
    maxConcurrent: 2048,
  },
  renewLease: {
    owner,
    summary: 'Extends a lease that acquireLease gave, and says how long it may be relied on.',
    input: only({ name, claim: name, token: wholeNumber }),
    result: returns<Validity>(),
    maxConcurrent: 2048,
  },
  releaseLease: {
    owner,
    summary: 'Gives a lease up. Stop the work first.',
    input: only({ name, claim: name, token: v.optional(wholeNumber) }),
    result: returns(),
    maxConcurrent: 2048,
  },
  groups: {
    owner,
    summary: 'Every group of shards with its owners, or the one named.',
    isReading: true,
    input: only({ name: v.optional(name) }),
    result: returns<GroupInfo[]>(),
    maxConcurrent,
  },
  holdings: {
    owner,
    summary: 'The leases and shards of one member.',
    isReading: true,
    input: member,
    result: returns<Holdings>(),
  },
  recover: {
    owner,
    summary: 'Makes this node the only voter. Without `confirm`, it only says what that would do.',
    input: recovery,
    result: returns<Recovery>(),
  },
  ...MESSAGE_OPERATIONS,
} as const satisfies Operations;

export const OPERATIONS = { ...NODE_OPERATIONS, ...MEMBERSHIP_OPERATIONS, ...NETWORK_OPERATIONS, ...QUORUM_OPERATIONS };

type Rows = typeof OPERATIONS;

export type OperationName = keyof Rows;

/** How every operation is called, in the node or through its socket. An input with no required field may be left out. */
export type Caller = <Name extends OperationName>(
  name: Name,
  ...input: object extends InputOf<Rows[Name]>
    ? [input?: InputOf<Rows[Name]>, hungUp?: AbortSignal]
    : [input: InputOf<Rows[Name]>, hungUp?: AbortSignal]
) => Promise<Rows[Name]['result']>;

export function isPublic(name: string): name is OperationName {
  return Object.hasOwn(OPERATIONS, name) && 'summary' in OPERATIONS[name as OperationName];
}

const SUBJECTS = new Map([
  ['id', 'The member id'],
  ['name', 'The name'],
  ['tags', 'The tags'],
  ['set', 'The tags'],
  ['remove', 'The keys to remove'],
  ['ready', 'Readiness'],
  ['addrs', 'The addresses'],
  ['topic', 'The topic'],
]);

export function checkedInput(name: OperationName, input: unknown = {}): object {
  return argument<object>('The options', OPERATIONS[name].input, input, SUBJECTS);
}

/** For calls from outside. */
export function checking(call: Caller): Caller {
  return async (name, ...[input]) => call(name, ...([checkedInput(name, input)] as never));
}
