import { randomUUID } from 'node:crypto';
import { ForgeError, outcomeOf } from '../protocol/core/errors.js';
import { type Cases, handle } from '../protocol/core/operations.js';
import { Holder, type HolderEffect, type HolderInput } from '../protocol/leases/holder.js';
import type { LeaseCall } from '../protocol/leases/operations.js';
import { type LeaseLimits, requireLeaseTerms } from '../protocol/leases/settings.js';
import { leaseClock } from './runtime/clocks.js';
import { Driver } from './runtime/driver.js';

export const DEFAULT_LEASE_TTL_MS = 5000;

/** The options of `acquireLease`. */
export interface LeaseOptions {
  /** How long it outlives a holder that stops renewing. Default: 5,000. */
  readonly ttlMs?: number;
  /** Ends the wait. It has no say once the lease is granted. */
  readonly signal?: AbortSignal;
}

/** The sole right to a name. It renews itself from the thread that acquired it, so a hung program loses it. */
export interface Lease extends AsyncDisposable {
  /** The name that it was acquired under. */
  readonly name: string;
  /** Higher than that of every earlier holder. Send it with each write, and have the store refuse a lower one. */
  readonly token: number;
  /** Aborts, with a `ForgeError`, when the lease is lost or released. */
  readonly signal: AbortSignal;
  /** Reads the clock, so it is right even straight after a pause. Once false, it stays so. */
  isValid(): boolean;
  /** How long it stays valid if no more renewals get through. */
  remainingMs(): number;
  /** Never rejects: if the quorum cannot be told, the lease runs out by itself. */
  release(): Promise<void>;
}

/** Runs one claim on the caller's own thread, in a node's host or in forge-cli. */
export class Claim {
  readonly id: string = randomUUID();
  readonly ttlMs: number;
  /** Resolves when the lease is granted, and rejects if the claim ends first. */
  readonly granted: Promise<Lease>;
  /** Resolves when the claim has ended and the quorum has been told. */
  readonly closed: Promise<void>;
  token = 0;
  /** Called at the grant, and at each renewal. */
  onRenewal: (() => void) | undefined;
  readonly #ending = new AbortController();
  readonly #holder: Holder;
  readonly #driver: Driver<HolderInput, HolderEffect>;

  constructor(
    readonly name: string,
    options: LeaseOptions & { readonly renewAt?: number },
    limits: LeaseLimits,
    send: (call: LeaseCall) => Promise<unknown>,
  ) {
    const { ttlMs = Math.min(DEFAULT_LEASE_TTL_MS, limits.maxLeaseTtlMs), signal, renewAt } = options;
    requireLeaseTerms({ name, ttlMs }, limits.maxLeaseTtlMs);
    signal?.throwIfAborted();
    const giveUp = (): void => void this.end(signal?.reason);
    let grant: () => void;
    let close: () => void;
    this.ttlMs = ttlMs;
    this.closed = new Promise((resolve) => {
      close = resolve;
    });
    this.granted = new Promise<Lease>((resolve, reject) => {
      grant = () => resolve(this.#lease());
      this.signal.addEventListener('abort', () => reject(this.signal.reason));
    }).finally(() => signal?.removeEventListener('abort', giveUp));
    signal?.addEventListener('abort', giveUp);

    const effects: Cases<HolderEffect> = {
      call: async ({ call, serial }) => {
        const outcome = await outcomeOf(() => send(call));
        const { validUntilMs } = this.#holder;
        this.#driver.step({ type: 'answered', serial, outcome });
        if (this.#holder.validUntilMs > validUntilMs) this.onRenewal?.();
      },
      granted: ({ token }) => {
        this.token = token;
        grant();
      },
      ended: ({ failure }) => this.#ending.abort(ForgeError.from(failure)),
      closed: () => close(),
    };
    const terms = { name, ttlMs, claim: this.id };
    this.#holder = new Holder(terms, limits.maxClockDrift, Math.random, leaseClock.nowMs, renewAt);
    this.#driver = new Driver(leaseClock, this.#holder, (effect) => handle(effects, effect));
    this.#driver.step({ type: 'tick' });
  }

  get signal(): AbortSignal {
    return this.#ending.signal;
  }

  isValid(): boolean {
    return this.remainingMs() > 0;
  }

  remainingMs(): number {
    return this.signal.aborted ? 0 : Math.max(0, this.#holder.validUntilMs - leaseClock.nowMs);
  }

  release(): Promise<void> {
    this.#driver.step({ type: 'release' });
    return this.closed;
  }

  /** Releases it, giving `signal` this reason. */
  end(reason: unknown): Promise<void> {
    this.#ending.abort(reason);
    return this.release();
  }

  /** What a program is given: the public interface, and nothing more. */
  #lease(): Lease {
    const { name, token, signal } = this;
    const release = (): Promise<void> => this.release();
    const [isValid, remainingMs] = [(): boolean => this.isValid(), (): number => this.remainingMs()];
    return Object.freeze({ name, token, signal, isValid, remainingMs, release, [Symbol.asyncDispose]: release });
  }
}
