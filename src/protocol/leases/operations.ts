import * as v from 'valibot';
import type { Failure } from '../core/errors.js';
import type { CallOf, Operations } from '../core/operations.js';
import { internal, name, only, returns, wholeNumber } from '../core/schemas.js';
import type { Done } from '../core/term.js';

/** So many fit in a frame, whatever their names. */
export const MAX_CLAIMS_PER_CALL = 200;

/** A lease that is held. */
export interface LeaseInfo {
  readonly name: string;
  /** The id of the member that holds it. */
  readonly holder: string;
  readonly token: number;
  readonly ttlMs: number;
}

export interface ClaimId {
  readonly name: string;
  /** Names one call to `acquireLease`, so that asking again is harmless. It begins with its holder's session. */
  readonly claim: string;
}

export interface Acquire extends ClaimId {
  readonly ttlMs: number;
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
  | ({ readonly type: 'failed' } & Failure);

export const QUEUED: Verdict = { type: 'queued' };
export const NOT_HELD: Verdict = { type: 'notHeld' };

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

/** What waiters are told unasked. It may be lost, and then their next call finds out. */
export type LeaseNotice = Granted | { readonly type: 'askAgain' };

export interface LeasePage {
  readonly type: 'leases';
  readonly leases: readonly LeaseInfo[];
}

export function batchOf<Item>(item: v.GenericSchema<unknown, Item>): v.GenericSchema<unknown, Item[]> {
  return v.pipe(v.array(item), v.maxLength(MAX_CLAIMS_PER_CALL));
}

const owner = 'leader';
const id = { name, claim: name };

export const LEASE_OPERATIONS = {
  /** `sentAtMs` is on the caller's clock, and is only echoed. */
  acquire: {
    owner,
    input: only({ claims: batchOf<Acquire>(only({ ...id, ttlMs: wholeNumber })), sentAtMs: v.number() }),
    result: returns<Verdicts>(),
    grantsToken: true,
  },
  renew: {
    owner,
    input: only({ claims: batchOf<Renew>(only({ ...id, token: wholeNumber })) }),
    result: returns<Verdicts>(),
  },
  /** Ends claims, whether they hold their leases or wait for them. */
  release: { owner, input: only({ claims: batchOf<ClaimId>(only(id)) }), result: returns<Done>() },
  /** Ends every claim of a holder whose process is known to be dead. */
  releaseSession: { owner, input: internal<{ session: string }>(), result: returns<Done>() },
  /** One page, in order of name. */
  listLeases: { owner, input: internal<{ after: string }>(), result: returns<LeasePage>() },
} as const satisfies Operations;

/** What a holder asks of the leader. */
export type LeaseCall = CallOf<Pick<typeof LEASE_OPERATIONS, 'acquire' | 'renew' | 'release'>>;

export const claimIn = (session: string, serial: number): string => `${session}.${serial}`;
export const isInSession = (claim: string, session: string): boolean => claim.startsWith(`${session}.`);
