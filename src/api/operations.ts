// The table of operations. The checks on a call, its way to its owner and its path on the control socket all come from
// its row, and the compiler holds each owner to a handler for it.

import * as v from 'valibot';
import { NETWORK_OPERATIONS } from '../actors/network/operations.js';
import type { Reloaded } from '../config/reload.js';
import type { InputOf, Operations } from '../protocol/core/operations.js';
import { argument, INTERNAL, memberId, name, nothing, only, returns, wholeNumber } from '../protocol/core/schemas.js';
import type { Evidence } from '../protocol/diagnostics/evidence.js';
import type { Diagnosis } from '../protocol/diagnostics/finding.js';
import type { MemberHistory } from '../protocol/diagnostics/history.js';
import type { KeyListing } from '../protocol/diagnostics/operations.js';
import type { PastHolder } from '../protocol/leases/history.js';
import type { LeaseInfo } from '../protocol/leases/operations.js';
import type { LeaseLimits } from '../protocol/leases/settings.js';
import { MEMBERSHIP_OPERATIONS } from '../protocol/membership/operations.js';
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

const owner = 'node';
const member = only({ id: memberId });
const recovery = only({ confirm: v.optional(v.boolean()), generation: v.optional(wholeNumber) });
/** Each of these sets many members to work. */
const maxConcurrent = 16;

/** Those that the host's thread carries out, mostly by putting together the answers of several actors. */
export const NODE_OPERATIONS = {
  about: { owner, input: nothing, result: returns<About>() },
  explain: { owner, input: member, result: returns<Explanation>() },
  doctor: { owner, input: nothing, result: returns<Diagnosis>(), maxConcurrent },
  keys: { owner, input: nothing, result: returns<KeyListing>(), maxConcurrent },
  forget: { owner, input: member, result: returns() },
  reload: { owner, input: nothing, result: returns<Reloaded>() },
  leave: { owner, input: nothing, result: returns() },
  status: { owner, input: nothing, result: returns<QuorumStatus>() },
  leases: { owner, input: nothing, result: returns<LeaseInfo[]>() },
  lease: { owner, input: only({ name }), result: returns<LeaseDetail>() },
  revoke: { owner, input: only({ name }), result: returns<LeaseInfo>() },
  groups: { owner, input: only({ name: v.optional(name) }), result: returns<GroupInfo[]>(), maxConcurrent },
  holdings: { owner, input: member, result: returns<Holdings>() },
  leaseLimits: { owner, input: nothing, result: returns<LeaseLimits>() },
  recover: { owner, input: recovery, result: returns<Recovery>() },
} as const satisfies Operations;

export const OPERATIONS = { ...NODE_OPERATIONS, ...MEMBERSHIP_OPERATIONS, ...NETWORK_OPERATIONS, ...QUORUM_OPERATIONS };

type Rows = typeof OPERATIONS;

export type OperationName = keyof Rows;

/** How every operation is called, in the node or through its socket. An input with no required field may be left out. */
export type Caller = <Name extends OperationName>(
  name: Name,
  ...input: object extends InputOf<Rows[Name]> ? [InputOf<Rows[Name]>?] : [InputOf<Rows[Name]>]
) => Promise<Rows[Name]['result']>;

export function isPublic(name: string): name is OperationName {
  return Object.hasOwn(OPERATIONS, name) && OPERATIONS[name as OperationName].input !== INTERNAL;
}

const SUBJECTS = new Map([
  ['id', 'The member id'],
  ['name', 'The name'],
  ['tags', 'The tags'],
  ['set', 'The tags'],
  ['remove', 'The keys to remove'],
  ['ready', 'Readiness'],
  ['addrs', 'The addresses'],
]);

/** For calls from outside. */
export function checking(call: Caller): Caller {
  return async (name, ...[input = {}]) =>
    call(name, ...([argument<object>('The options', OPERATIONS[name].input, input, SUBJECTS)] as never));
}
