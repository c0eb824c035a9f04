import type { Failure } from '../core/errors.js';
import type { CallOf, Operations } from '../core/operations.js';
import { internal, returns } from '../core/schemas.js';
import type { Done, Origin } from '../core/term.js';
import type { PastHolder } from './history.js';

/** So many fit in a frame, whatever their names. */
export const MAX_CLAIMS_PER_CALL = 200;

/** A lease that is held. */
export interface LeaseInfo {
  readonly name: string;
  /** The id of the member that holds it. */
  readonly holder: string;
  readonly token: number;
  readonly ttlMs: number;
  /** Only if one of these runs under it. */
  readonly kind?: 'singleton' | 'schedule';
  /** Only if its holder has been asked to give it up: why. */
  readonly ending?: YieldCause;
}

export const YIELD_CAUSES = ['cordoned', 'revoked'] as const;
export type YieldCause = (typeof YIELD_CAUSES)[number];

/** What runs under a lease: the work of `withLease`, a singleton, a schedule's ticks, or one process's shards of a group. */
export const KINDS = ['task', 'singleton', 'schedule', 'seat'] as const;

/** What the leader must know of a lease besides its ttl. They go into the log with the grant. */
export interface Traits {
  readonly kind?: (typeof KINDS)[number];
  readonly releaseOnCrash?: boolean;
  /** Of a seat: how many shards its process takes the group to have, and its share of them. */
  readonly count?: number;
  readonly weight?: number;
}

export function jobKindOf({ kind }: Traits = {}): LeaseInfo['kind'] {
  return kind === 'singleton' || kind === 'schedule' ? kind : undefined;
}

export interface ClaimId {
  readonly name: string;
  /** Names one call to `acquireLease`, so that asking again is harmless. It begins with its holder's session. */
  readonly claim: string;
}

export interface Acquire extends ClaimId {
  readonly ttlMs: number;
  readonly traits?: Traits;
  /** It fails with `LEASE_HELD` where another would queue. */
  readonly isTry?: boolean;
}

export interface Release extends ClaimId {
  /** Its process wants the lease no more, as in a deploy. */
  readonly isLeaving?: boolean;
}

export interface Renew extends ClaimId {
  readonly token: number;
}

/** The leader's word on one claim. */
export type Verdict =
  /** The caller has the lease for its full time, counted from when it asked. */
  | { readonly type: 'held'; readonly token: number }
  /** It has a place in the queue for a ttl, and will be told of its turn. */
  | { readonly type: 'queued' }
  /** To `acquire`: ask again, now. To `renew`: the lease is gone. */
  | { readonly type: 'notHeld' }
  /** It lasts as long as it would have, and no longer. */
  | { readonly type: 'revoked' }
  | ({ readonly type: 'failed' } & Omit<Failure, 'mayHaveRun'>);

export const QUEUED: Verdict = { type: 'queued' };
export const NOT_HELD: Verdict = { type: 'notHeld' };
export const REVOKED: Verdict = { type: 'revoked' };

/** In the order of the call's claims. */
export interface Verdicts {
  readonly type: 'verdicts';
  readonly verdicts: readonly Verdict[];
}

/** Waiters whose turn has come. Each lease counts from `sentAtMs`, which is from its claim's last `acquire`. */
export interface Granted {
  readonly type: 'granted';
  readonly grants: readonly { readonly claim: string; readonly token: number; readonly sentAtMs: number }[];
}

/** The work under this claim is to end, and its lease to be released. */
export interface Yield {
  readonly type: 'yield';
  readonly claim: string;
  readonly cause: YieldCause;
}

/** Bare leases are renewed too only if it `isForAll`. */
export interface AskAgain {
  readonly type: 'askAgain';
  readonly isForAll?: boolean;
}

/** What holders and waiters are told unasked. It may be lost, and then their next call finds out. */
export type LeaseNotice = Granted | Yield | AskAgain;

/** A name that is free has a token of zero. */
export interface Holders {
  readonly type: 'holders';
  readonly version: number;
  readonly holders: readonly { readonly name: string; readonly holder: string; readonly token: number }[];
}

export type LeaseOrigin = Origin<Granted | Yield | Holders>;

export interface LeaseReading {
  readonly type: 'lease';
  readonly held?: LeaseInfo & { readonly sinceMs: number };
  readonly waiters: readonly string[];
  readonly waiterCount: number;
  readonly past: readonly PastHolder[];
}

export interface LeasePage {
  readonly type: 'leases';
  readonly leases: readonly LeaseInfo[];
}

const owner = 'leader';

export const LEASE_OPERATIONS = {
  /** `sentAtMs` is on the caller's clock, and is only echoed. */
  acquire: {
    owner,
    input: internal<{ claims: Acquire[]; sentAtMs: number }>(),
    result: returns<Verdicts>(),
    grantsToken: true,
  },
  renew: { owner, input: internal<{ claims: Renew[] }>(), result: returns<Verdicts>() },
  /** Ends claims, whether they hold their leases or wait for them. */
  release: { owner, input: internal<{ claims: Release[] }>(), result: returns<Done>() },
  /** Ends every claim of a holder whose process is known to be dead. */
  releaseSession: { owner, input: internal<{ session: string }>(), result: returns<Done>() },
  revokeGrant: { owner, input: internal<{ name: string; token: number }>(), result: returns<Done>() },
} as const satisfies Operations;

export const LEASE_READINGS = {
  /** One page, in order of name. */
  listLeases: {
    owner,
    input: internal<{ after: string; holder?: string }>(),
    result: returns<LeasePage>(),
    isReading: true,
  },
  readLease: { owner, input: internal<{ name: string }>(), result: returns<LeaseReading>(), isReading: true },
  /** For a while, the caller is also told of each change. */
  watchLeases: { owner, input: internal<{ names: string[] }>(), result: returns<Holders>() },
} as const satisfies Operations;

/** What a holder asks of the leader. */
export type LeaseCall = CallOf<Pick<typeof LEASE_OPERATIONS, 'acquire' | 'renew' | 'release'>>;

export const claimIn = (session: string, serial: number | string): string => `${session}.${serial}`;
/** No other lease has a control character in its name. */
export const seatName = (group: string, claim: string): string => `${group}\n${claim}`;
export const groupOf = (seat: string): string => seat.slice(0, seat.indexOf('\n'));
export const isInSession = (claim: string, session: string): boolean => claim.startsWith(`${session}.`);
