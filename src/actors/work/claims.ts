import { type Failure, ForgeError } from '../../protocol/core/errors.js';
import type { Cases } from '../../protocol/core/operations.js';
import { quote } from '../../protocol/core/text.js';
import type { HolderEffect, HolderInput } from '../../protocol/leases/holder.js';
import { claimIn } from '../../protocol/leases/operations.js';
import { type LeaseLimits, MAX_CLAIMS, requireLeaseTerms } from '../../protocol/leases/settings.js';
import { onAbort } from '../runtime/on-abort.js';
import type { Clock } from '../runtime/platform.js';

export const defaultTtlMs = ({ maxLeaseTtlMs }: LeaseLimits): number => Math.min(5000, maxLeaseTtlMs);

/** The options of `acquireLease`. */
export interface LeaseOptions {
  /** How long it outlives a holder that stops renewing. Default: 5,000. */
  readonly ttlMs?: number;
  /** Frees it as soon as its node is DEAD by a crash. A false verdict then overlaps two owners, so fence the work. */
  readonly releaseOnCrash?: boolean;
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

export interface ClaimOptions extends LeaseOptions {
  /** After so long it fails with `LEASE_HELD`. Zero asks once. */
  readonly waitMs?: number;
  /** In place of one in this thread's session, for a claim that may outlive it. */
  readonly id?: string;
}

/** One thread's bare leases: those that a program holds and releases itself. */
export class Claims {
  readonly effects: Cases<Extract<HolderEffect, { type: 'held' | 'ended' | 'closed' }>> = {
    held: ({ claim, token, validUntilMs }) => this.#claims.get(claim)?.held(token, validUntilMs),
    ended: ({ claim, failure }) => this.#claims.get(claim)?.ended(failure),
    closed: ({ claim }) => {
      this.#claims.get(claim)?.close();
      this.#claims.delete(claim);
    },
  };
  readonly #claims = new Map<string, Claim>();
  #serials = 0;

  constructor(
    private readonly step: (input: HolderInput) => void,
    private readonly clock: Clock,
    private readonly limits: LeaseLimits,
    private readonly session: string,
  ) {}

  get size(): number {
    return this.#claims.size;
  }

  open(name: string, options: ClaimOptions): Claim {
    const { ttlMs = defaultTtlMs(this.limits), signal, releaseOnCrash, waitMs } = options;
    requireLeaseTerms({ name, ttlMs }, this.limits.maxLeaseTtlMs);
    signal?.throwIfAborted();
    if (this.#claims.size >= MAX_CLAIMS) {
      const message = `This node holds or awaits ${MAX_CLAIMS} leases, which is the limit. Release or abort some.`;
      throw new ForgeError('LIMIT_EXCEEDED', message);
    }
    const id = options.id ?? claimIn(this.session, ++this.#serials);
    const claim = new Claim(name, id, ttlMs, this.clock, () => this.step({ type: 'release', claim: id }));
    if (signal) endOnAbort(claim, signal);
    if (waitMs) endUnlessGranted(claim, waitMs, this.clock);
    this.#claims.set(id, claim);
    const traits = releaseOnCrash ? { releaseOnCrash } : undefined;
    this.step({ type: 'acquire', terms: { name, claim: id, ttlMs, traits, isTry: waitMs === 0 || undefined } });
    return claim;
  }

  /** It is neither renewed nor released from here on. */
  disown({ id }: Claim): void {
    this.step({ type: 'disown', claim: id });
  }

  endAll(reason: unknown): Promise<unknown> {
    return Promise.all([...this.#claims.values()].map((claim) => claim.end(reason)));
  }
}

function endOnAbort(claim: Claim, signal: AbortSignal): void {
  const forget = onAbort(signal, () => claim.token || claim.end(signal.reason));
  claim.granted.then(forget, forget);
}

function endUnlessGranted(claim: Claim, waitMs: number, clock: Clock): void {
  const message = `The lease ${quote(claim.name)} was not granted within ${waitMs} ms. "forge-cli lease show" says who holds it.`;
  const expire = (): unknown => claim.token || claim.end(new ForgeError('LEASE_HELD', message));
  const timer = clock.at(clock.nowMs + waitMs, expire);
  const cancel = (): void => timer.cancel();
  claim.granted.then(cancel, cancel);
}

/** One call to `acquireLease`, from the asking to the end. */
export class Claim {
  /** Resolves when the lease is granted, and rejects if the claim ends first. */
  readonly granted: Promise<Lease>;
  /** Resolves when the claim has ended and the quorum has been told. */
  readonly closed: Promise<void>;
  close!: () => void;
  token = 0;
  #grant!: (lease: Lease) => void;
  #refuse!: (reason: unknown) => void;
  #validUntilMs = -Infinity;
  /** The signal and its reason are made only if someone looks, since they cost more than the rest of a lease. */
  #ending: AbortController | undefined;
  #reason: (() => unknown) | undefined;

  constructor(
    readonly name: string,
    readonly id: string,
    readonly ttlMs: number,
    private readonly clock: Clock,
    private readonly tellHolder: () => void,
  ) {
    this.closed = new Promise((resolve) => {
      this.close = resolve;
    });
    this.granted = new Promise((resolve, reject) => {
      this.#grant = resolve;
      this.#refuse = reject;
    });
  }

  get signal(): AbortSignal {
    this.#ending ??= new AbortController();
    if (this.#reason && !this.#ending.signal.aborted) this.#ending.abort(this.#reason());
    return this.#ending.signal;
  }

  remainingMs(): number {
    return Math.max(0, this.#validUntilMs - this.clock.nowMs);
  }

  release(): Promise<void> {
    this.tellHolder();
    return this.closed;
  }

  /** Releases it, giving `signal` this reason. */
  end(reason: unknown): Promise<void> {
    this.#endWith(() => reason);
    return this.release();
  }

  held(token: number, validUntilMs: number): void {
    if (this.#reason) return;
    this.#validUntilMs = validUntilMs;
    if (this.token === 0) this.#grant(new HeldLease(this, token));
    this.token = token;
  }

  ended(failure: Failure | undefined): void {
    this.#endWith(() =>
      ForgeError.from(failure ?? { code: 'LEASE_RELEASED', message: `The lease ${quote(this.name)} was released.` }),
    );
  }

  #endWith(reason: () => unknown): void {
    if (this.#reason) return;
    this.#reason = reason;
    this.#validUntilMs = -Infinity;
    if (this.token === 0) this.#refuse(reason());
    this.#ending?.abort(reason());
  }
}

/** What a program is given: the public interface, and nothing more. Each part works when it is taken off the whole. */
class HeldLease implements Lease {
  static readonly #SIGNAL: PropertyDescriptor = {
    enumerable: true,
    get(this: HeldLease): AbortSignal {
      return this.#claim.signal;
    },
  };
  readonly name: string;
  declare readonly signal: AbortSignal;
  readonly isValid = (): boolean => this.#claim.remainingMs() > 0;
  readonly remainingMs = (): number => this.#claim.remainingMs();
  readonly release = (): Promise<void> => this.#claim.release();
  readonly [Symbol.asyncDispose] = this.release;
  readonly #claim: Claim;

  constructor(
    claim: Claim,
    readonly token: number,
  ) {
    this.#claim = claim;
    this.name = claim.name;
    Object.freeze(Object.defineProperty(this, 'signal', HeldLease.#SIGNAL));
  }
}
