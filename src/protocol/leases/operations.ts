import type { CallOf, InputOf, Operations } from '../core/operations.js';
import { internal, name, only, returns, wholeNumber } from '../core/schemas.js';
import type { Done } from '../core/term.js';

/** A lease that is held. */
export interface LeaseInfo {
  readonly name: string;
  /** The id of the member that holds it. */
  readonly holder: string;
  readonly token: number;
  readonly ttlMs: number;
}

export type LeaseResult =
  /** The caller has the lease for its full time, counted from when it asked. */
  | { readonly type: 'held'; readonly token: number }
  /** To `acquire`: ask again, now. To `renew`: the lease is gone. */
  | { readonly type: 'notHeld' };

export interface LeasePage {
  readonly type: 'leases';
  readonly leases: readonly LeaseInfo[];
}

const owner = 'leader';
/** `claim` names one call to acquire, so that asking again is harmless. */
const claim = { name, claim: name };

export const LEASE_OPERATIONS = {
  acquire: { owner, input: only({ ...claim, ttlMs: wholeNumber }), result: returns<LeaseResult>(), grantsToken: true },
  renew: { owner, input: only({ ...claim, token: wholeNumber }), result: returns<LeaseResult>() },
  /** Ends a claim, whether it holds the lease or waits for it. */
  release: { owner, input: only(claim), result: returns<Done>() },
  /** One page, in order of name. */
  listLeases: { owner, input: internal<{ after: string }>(), result: returns<LeasePage>() },
} as const satisfies Operations;

/** What a holder asks of the leader. */
export type LeaseCall = CallOf<Omit<typeof LEASE_OPERATIONS, 'listLeases'>>;
export type Acquire = InputOf<typeof LEASE_OPERATIONS.acquire>;
export type Renew = InputOf<typeof LEASE_OPERATIONS.renew>;
export type Release = InputOf<typeof LEASE_OPERATIONS.release>;
