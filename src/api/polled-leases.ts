// Leases for programs in any language. Such a program renews by a call, and is told how long it may rely on the lease,
// counted from before it called. So it times the lease on its own clock, as every holder does, and no state here matters
// to safety: the claim holds the ttl, and the lease outlives a restart of this node.

import { randomBytes } from 'node:crypto';
import { systemClock } from '../actors/runtime/clocks.js';
import { defaultTtlMs } from '../actors/work/claims.js';
import type { WorkFigure } from '../actors/work/jobs.js';
import type { RunnerActor } from '../actors/work/runner-actor.js';
import { ForgeError } from '../protocol/core/errors.js';
import { lessDrift } from '../protocol/core/fencing.js';
import { refuseIf } from '../protocol/core/limits.js';
import { quote } from '../protocol/core/text.js';
import type { Cancellable } from '../protocol/core/timers.js';
import type { LeaseEvent } from '../protocol/leases/holder.js';
import { type ClaimId, claimIn, type Renew } from '../protocol/leases/operations.js';
import type { LeaseLimits } from '../protocol/leases/settings.js';
import type { Caller } from './operations.js';

const CLAIM = /^http-\w+\.(\d+)$/;

export interface PolledLeasesHost {
  readonly call: Caller;
  /** It throws on a node that has no quorum, or has stopped. */
  runner(): RunnerActor;
  emit(event: LeaseEvent): void;
}

export class PolledLeases {
  /** By claim, for the log and the metrics. */
  readonly #held = new Map<string, Renew & { readonly expiry: Cancellable }>();

  constructor(
    private readonly limits: LeaseLimits | undefined,
    private readonly host: PolledLeasesHost,
  ) {}

  get figures(): WorkFigure[] {
    return Array.from(this.#held.values(), ({ name }) => commandFigure(name, true));
  }

  /** This node does the waiting, and hands the lease over at its grant. */
  async acquire(terms: { name: string; ttlMs?: number; waitMs?: number }, signal?: AbortSignal): Promise<Renew> {
    const { claims } = this.host.runner();
    const { name, ttlMs = defaultTtlMs(this.limits as LeaseLimits), waitMs } = terms;
    const id = claimIn(`http-${randomBytes(8).toString('hex')}`, ttlMs);
    const claim = claims.open(name, { id, ttlMs, signal, waitMs });
    const lease = { name, claim: id, token: (await claim.granted).token };
    claims.disown(claim);
    this.#extend(lease, ttlMs);
    return lease;
  }

  async renew(lease: Renew): Promise<{ validForMs: number }> {
    const ttlMs = Number(CLAIM.exec(lease.claim)?.[1]);
    refuseIf('The claim', ttlMs ? undefined : 'must be one that acquireLease gave');
    const [verdict] = (await this.host.call('renew', { claims: [lease] })).verdicts;
    if (verdict?.type === 'failed') throw ForgeError.from(verdict);
    if (verdict?.type !== 'held') {
      const cause = verdict?.type === 'revoked' ? 'was revoked' : 'is no longer this holder’s';
      throw new ForgeError(
        'LEASE_LOST',
        `The lease ${quote(lease.name)} ${cause}. Stop the work, and acquire it again.`,
      );
    }
    this.#extend(lease, ttlMs);
    return { validForMs: Math.floor(lessDrift(ttlMs, (this.limits as LeaseLimits).maxClockDrift)) };
  }

  async release({ name, claim }: ClaimId): Promise<void> {
    this.#end(claim, 'released');
    await this.host.call('release', { claims: [{ name, claim }] });
  }

  close(): void {
    for (const { expiry } of this.#held.values()) expiry.cancel();
  }

  #extend(lease: Renew, ttlMs: number): void {
    this.#held.get(lease.claim)?.expiry.cancel();
    const expiry = systemClock.at(systemClock.nowMs + ttlMs, () => this.#end(lease.claim, 'lost'));
    this.#held.set(lease.claim, { ...lease, expiry });
  }

  #end(claim: string, reason: LeaseEvent['reason']): void {
    const held = this.#held.get(claim);
    if (!held) return;
    held.expiry.cancel();
    this.#held.delete(claim);
    this.host.emit({ event: 'lease', name: held.name, token: held.token, reason });
  }
}

export function commandFigure(name: string, isHeld: boolean): WorkFigure {
  return { kind: 'command', name, wanted: 1, running: Number(isHeld), lastTickMs: 0 };
}
