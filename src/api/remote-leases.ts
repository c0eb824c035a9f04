import { leaseClock } from '../actors/runtime/clocks.js';
import { MAX_CLAIMS } from '../actors/work/claims.js';
import type { Cancellable } from '../protocol/core/timers.js';
import type { LeaseEvent } from '../protocol/leases/holder.js';
import type { Acquire, ClaimId, Granted, LeaseCall, Verdicts } from '../protocol/leases/operations.js';

interface RemoteClaim extends ClaimId {
  readonly ttlMs: number;
  token: number;
  /** Its last renewal did not extend it. */
  isFailing: boolean;
  expiry?: Cancellable;
}

/** Follows the leases that other processes hold through this node, by their calls, so that they are logged like its own. */
export class RemoteLeases {
  readonly #claims = new Map<string, RemoteClaim>();

  /** `longestTtlMs` is for a lease that was granted before this node started. */
  constructor(
    private readonly longestTtlMs: number,
    private readonly emit: (event: LeaseEvent) => void,
  ) {}

  /** Waiters too. */
  get all(): { readonly name: string; readonly isHeld: boolean }[] {
    return Array.from(this.#claims.values(), ({ name, token }) => ({ name, isHeld: token > 0 }));
  }

  /** With no answer if the call failed. */
  observe(call: LeaseCall, answer: Partial<Verdicts> | undefined): void {
    for (const [index, terms] of call.claims.entries()) {
      const claim = this.#claims.get(terms.claim) ?? this.#open(terms);
      const verdict = answer?.verdicts?.[index];
      if (!claim) continue;
      if (call.type === 'release') this.#end(claim, claim.isFailing ? 'lost' : 'released');
      else if (verdict?.type === 'held') this.#held(claim, verdict.token, call.type === 'acquire');
      else if (call.type === 'renew') claim.isFailing = true;
      else if (claim.token === 0) this.#extend(claim);
    }
  }

  granted({ grants }: Granted): void {
    for (const { claim, token } of grants) {
      const waiter = this.#claims.get(claim);
      if (waiter) this.#held(waiter, token, true);
    }
  }

  close(): void {
    for (const { expiry } of this.#claims.values()) expiry?.cancel();
    this.#claims.clear();
  }

  #open({ name, claim: id, ttlMs = this.longestTtlMs }: ClaimId & Partial<Acquire>): RemoteClaim | undefined {
    if (this.#claims.size >= MAX_CLAIMS) return undefined;
    const claim = { name, claim: id, ttlMs: Math.min(ttlMs, this.longestTtlMs), token: 0, isFailing: false };
    this.#claims.set(id, claim);
    this.#extend(claim);
    return claim;
  }

  #held(claim: RemoteClaim, token: number, isGrant: boolean): void {
    if (isGrant && token !== claim.token) this.emit({ event: 'lease', name: claim.name, token, reason: 'granted' });
    Object.assign(claim, { token, isFailing: false });
    this.#extend(claim);
  }

  #extend(claim: RemoteClaim): void {
    claim.expiry?.cancel();
    claim.expiry = leaseClock.at(leaseClock.nowMs + claim.ttlMs, () => this.#end(claim, 'lost'));
  }

  #end({ name, claim, token, expiry }: RemoteClaim, reason: LeaseEvent['reason']): void {
    expiry?.cancel();
    this.#claims.delete(claim);
    if (token > 0) this.emit({ event: 'lease', name, token, reason });
  }
}
