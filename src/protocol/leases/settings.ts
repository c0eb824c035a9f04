import { ForgeError } from '../core/errors.js';
import { nameProblem, refuseIf } from '../core/limits.js';
import { type Acquire, groupOf } from './operations.js';

export const MAX_LEASES = 10_000;
export const MAX_WAITERS = 10_000;
/** What one process can hold and await together. */
export const MAX_CLAIMS = MAX_LEASES + MAX_WAITERS;
export const MIN_LEASE_TTL_MS = 100;

/** What a holder needs to know of its quorum. */
export interface LeaseLimits {
  readonly maxClockDrift: number;
  readonly maxLeaseTtlMs: number;
}

export interface LeaseSettings extends LeaseLimits {
  readonly electionTimeoutMs: number;
}

export function requireLeaseTerms({ name, ttlMs, traits }: Omit<Acquire, 'claim'>, maxLeaseTtlMs: number): void {
  refuseIf('The name of a lease', nameProblem(traits?.kind === 'seat' ? groupOf(name) : name));
  if (Number.isInteger(ttlMs) && ttlMs >= MIN_LEASE_TTL_MS && ttlMs <= maxLeaseTtlMs) return;
  const range = `${MIN_LEASE_TTL_MS} to ${maxLeaseTtlMs} ms`;
  throw new ForgeError(
    'INVALID_ARGUMENT',
    `The ttl of a lease must be a whole number from ${range}. Change it, or "quorum.maxLeaseTtlMs".`,
  );
}
