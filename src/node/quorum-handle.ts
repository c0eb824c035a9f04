import * as v from 'valibot';
import { ForgeError } from '../protocol/core/errors.js';
import { name, only, wholeNumber } from '../protocol/core/schemas.js';
import { requireLeaseTerms } from '../protocol/leases/holder.js';
import type { QuorumCommand, QuorumStatus, Recovery, Roster } from '../protocol/quorum/io.js';
import type { LeaseCall, LeaseInfo, Result } from '../protocol/quorum/messages.js';
import type { TokenGuard } from '../storage/token-guard.js';
import { abortSignal, argument, memberId, waitOptions } from './arguments.js';
import { Claim, type Lease, type LeaseLimits, type LeaseOptions } from './claim.js';

const recoverOptions = only({ confirm: v.optional(v.boolean()), generation: v.optional(wholeNumber) });
const leaseOptions = only({ ttlMs: v.optional(v.number()), signal: abortSignal });
const leaseCall = v.variant('type', [
  v.object({ type: v.literal('acquire'), name, claim: name, ttlMs: wholeNumber }),
  v.object({ type: v.literal('renew'), name, claim: name, token: wholeNumber }),
  v.object({ type: v.literal('release'), name, claim: name }),
]);

type Ask = <Value>(command: QuorumCommand) => Promise<Value>;

/** A node's quorum: `node.quorum`. Without a majority, a change rejects with `NO_QUORUM` or `OUTCOME_UNKNOWN`. */
export class QuorumHandle {
  readonly #ask: Ask;
  readonly #guard: TokenGuard;
  readonly #limits: LeaseLimits;
  readonly #claims = new Set<Claim>();

  /** @internal */
  constructor(ask: Ask, { maxClockDrift, maxLeaseTtlMs }: LeaseLimits, guard: TokenGuard) {
    this.#ask = ask;
    this.#limits = { maxClockDrift, maxLeaseTtlMs };
    this.#guard = guard;
  }

  async status(): Promise<QuorumStatus> {
    const status = await this.#ask<QuorumStatus>({ type: 'status' });
    const { problem } = this.#guard;
    return problem ? { ...status, problems: [problem, ...status.problems] } : status;
  }

  /** The latest committed roster that this node has heard of. It needs no majority, and may lag. */
  roster(): Promise<Roster> {
    return this.#ask({ type: 'roster' });
  }

  /** Takes a DEAD member off the roster now. */
  async evict(id: string): Promise<void> {
    await this.#ask({ type: 'evict', id: memberId(id) });
  }

  /** Every lease that is held, sorted by name. */
  async leases(): Promise<LeaseInfo[]> {
    const leases: LeaseInfo[] = [];
    for (;;) {
      const page = await this.#ask<Extract<Result, { type: 'leases' }>>({
        type: 'listLeases',
        after: leases.at(-1)?.name ?? '',
      });
      if (page.leases.length === 0) return leases;
      leases.push(...page.leases);
    }
  }

  /** Hands leadership to this voter, or to the fittest other one. */
  async transfer(id?: string): Promise<void> {
    await this.#ask({ type: 'transfer', id: id === undefined ? '' : memberId(id) });
  }

  /** Makes a running member a voter, once it has caught up. */
  async addVoter(id: string): Promise<void> {
    await this.#ask({ type: 'addVoter', id: memberId(id) });
  }

  async removeVoter(id: string): Promise<void> {
    await this.#ask({ type: 'removeVoter', id: memberId(id) });
  }

  /**
   * Makes this node the only voter, for when a majority is gone for good. Without `confirm`, only says what that would do.
   * The new `generation` is by default the Unix time in seconds, so that it outranks recoveries that this node has missed.
   */
  async recover(options: { confirm?: boolean; generation?: number } = {}): Promise<Recovery> {
    const { confirm = false, generation } = argument('The options', recoverOptions, options);
    return this.#ask({
      type: 'recover',
      isConfirmed: confirm,
      generation,
      lastGeneration: this.#guard.generation,
      wallClockMs: Date.now(),
    });
  }

  /** @internal */
  async acquire(leaseName: string, options: LeaseOptions): Promise<Lease> {
    const checked = waitOptions(leaseOptions, options);
    const claim = new Claim(argument('The name', v.string(), leaseName), checked, this.#limits, (call) =>
      this.#askOfLease(call),
    );
    this.#claims.add(claim);
    void claim.closed.then(() => this.#claims.delete(claim));
    return claim.granted;
  }

  /** @internal For a holder in another process. */
  leaseLimits(): LeaseLimits {
    return this.#limits;
  }

  /** @internal */
  async leaseCall(call: LeaseCall): Promise<Result> {
    const checked = argument('The call', leaseCall, call);
    if (checked.type === 'acquire') requireLeaseTerms(checked, this.#limits.maxLeaseTtlMs);
    return this.#askOfLease(checked);
  }

  /** @internal A leader hands over first, or its successor would see it ALIVE and admit it again. */
  async leaveRoster(): Promise<void> {
    if ((await this.status()).role === 'leader') await this.transfer().catch(() => undefined);
    await this.#ask({ type: 'leaveRoster' }).catch(({ code, message }: ForgeError) => {
      throw new ForgeError(
        code,
        `${message} The node is still running: SIGTERM stops it, and leaves it on the roster.`,
      );
    });
  }

  /** @internal */
  endClaims(reason: ForgeError): Promise<unknown> {
    return Promise.all([...this.#claims].map((claim) => claim.end(reason)));
  }

  async #askOfLease(call: LeaseCall): Promise<Result> {
    const result = await this.#ask<Result>(call);
    if (call.type === 'acquire') this.#guard.permit();
    return result;
  }
}
