import { Driver } from '../actors/runtime/driver.js';
import type { Failure } from '../protocol/core/errors.js';
import { type Cases, handle, type Reply } from '../protocol/core/operations.js';
import type { Random } from '../protocol/core/random.js';
import { Holder, type HolderEffect, type HolderInput } from '../protocol/leases/holder.js';
import { claimIn, type LeaseCall, type LeaseNotice } from '../protocol/leases/operations.js';
import type { Process } from './process.js';

/** What a holder needs of its node. */
export interface HoldingNode {
  readonly host: string;
  readonly boot: number;
  readonly process: Process;
  readonly isUp: boolean;
  ask(call: LeaseCall, onAnswer?: Reply): unknown;
}

/** The claims of the application on one node. */
export class SimHolder {
  readonly session: string;
  readonly #leases = new Map<string, SimLease>();
  readonly #driver: Driver<HolderInput, HolderEffect>;
  #serials = 0;

  constructor(
    private readonly node: HoldingNode,
    maxClockDrift: number,
    random: Random,
  ) {
    const effects: Cases<HolderEffect> = {
      gather: () => node.process.runAfter(0, () => this.#driver.step({ type: 'send' })),
      call: ({ call, serial }) => node.ask(call, (outcome) => this.#driver.step({ type: 'answered', serial, outcome })),
      held: ({ claim, token, validUntilMs }) => this.#leases.get(claim)?.held(token, validUntilMs),
      ended: ({ claim, failure }) => this.#leases.get(claim)?.ended(failure),
      closed: ({ claim }) => this.#leases.delete(claim),
    };
    this.session = String(node.boot);
    this.#driver = new Driver(node.process, new Holder(maxClockDrift, random), (effect) => handle(effects, effect));
  }

  acquire(name: string, ttlMs: number, onGranted?: (lease: SimLease) => void): SimLease {
    const claim = claimIn(this.session, ++this.#serials);
    const lease = new SimLease(this.node, name, () => this.#step({ type: 'release', claim }), onGranted);
    this.#leases.set(claim, lease);
    this.#step({ type: 'acquire', terms: { name, claim, ttlMs } });
    return lease;
  }

  notify(notice: LeaseNotice): void {
    this.node.process.runAfter(0, () => this.#driver.step(notice));
  }

  #step(input: HolderInput): void {
    this.node.process.run(() => this.#driver.step(input));
  }
}

/** An application's claim on a lease. */
export class SimLease {
  token: number | undefined;
  failure: Failure | undefined;
  onRenewed: (() => void) | undefined;
  #validUntilMs = -Infinity;

  constructor(
    readonly node: HoldingNode,
    readonly name: string,
    readonly release: () => void,
    private readonly onGranted?: (lease: SimLease) => void,
  ) {}

  /** What `isValid()` would say now, even in a process that is paused. */
  get isValid(): boolean {
    return this.node.isUp && this.node.process.nowMs < this.#validUntilMs;
  }

  held(token: number, validUntilMs: number): void {
    const isNew = this.token === undefined;
    this.token = token;
    this.#validUntilMs = validUntilMs;
    if (isNew) this.onGranted?.(this);
    else this.onRenewed?.();
  }

  ended(failure: Failure | undefined): void {
    this.failure = failure ?? { code: 'LEASE_RELEASED', message: 'It was released.' };
    this.#validUntilMs = -Infinity;
  }
}
