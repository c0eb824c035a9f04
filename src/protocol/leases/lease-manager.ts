// Who gets a lease. open-leases.ts says why no two overlap. A claim belongs to one node, and its grant to one boot. A
// later boot may only renew or release it, for a `lease run` that has outlived its daemon.

import { ForgeError, failureOf } from '../core/errors.js';
import type { Deferred, Handlers } from '../core/operations.js';
import { chunksOf } from '../core/paging.js';
import { coalesced, DONE, type Done, type Term } from '../core/term.js';
import { quote } from '../core/text.js';
import type { ViewReplica } from '../membership/view/feed.js';
import { EmbargoManager } from './embargo.js';
import { EndedClaims } from './ended-claims.js';
import type { LeaseCommand, LeaseTable } from './lease-table.js';
import { type Deadlines, type OpenLease, OpenLeases } from './open-leases.js';
import {
  type Acquire,
  type ClaimId,
  type Granted,
  isInSession,
  jobKindOf,
  type LEASE_OPERATIONS,
  type LeaseOrigin,
  MAX_CLAIMS_PER_CALL,
  NOT_HELD,
  QUEUED,
  REVOKED,
  type Release,
  type Renew,
  type Verdict,
  type Verdicts,
  type YieldCause,
} from './operations.js';
import { type LeaseSettings, MAX_LEASES, requireLeaseTerms } from './settings.js';
import { expiryOf, type Waiter, WaitQueue } from './wait-queue.js';

/** Grants, renews and ends leases for one term. */
export class LeaseManager {
  readonly handlers: Handlers<typeof LEASE_OPERATIONS, 'leader', LeaseOrigin> = {
    acquire: ({ claims, sentAtMs }, origin) =>
      this.#confirm(
        claims.map((terms) => orFailure(() => this.#acquire(terms, origin, sentAtMs))),
        origin,
      ),
    renew: ({ claims }, origin) =>
      this.#confirm(
        claims.map((claim) => this.#renewable(origin.from, claim) ?? NOT_HELD),
        origin,
      ),
    release: ({ claims }, { from }) => this.#release(from, claims),
    releaseSession: ({ session }, { from }) => {
      const waiters = this.queue.names.flatMap((name) => [...this.queue.waitersFor(name)]);
      const claims = [...waiters.map(({ terms }) => terms), ...this.leases.all.map(({ grant }) => grant)];
      const ofSession = claims.filter(({ claim }) => isInSession(claim, session));
      return this.#release(from, ofSession);
    },
    revokeGrant: ({ name, token }) => {
      const lease = this.leases.get(name);
      if (lease?.grant.token !== token) return DONE;
      return (reply) => {
        this.leases.revoke(lease, () => reply({ value: DONE }));
        this.#askToYield(lease);
      };
    },
  };
  /** For when a holder may have crashed or been cordoned, or a waiter that was passed over may have become fit. */
  readonly review: () => void;
  readonly leases: OpenLeases;
  readonly queue: WaitQueue;
  readonly #embargo: EmbargoManager;
  readonly #ended = new EndedClaims();
  readonly #untold = new Map<LeaseOrigin, Granted['grants'][number][]>();

  constructor(
    private readonly term: Term<LeaseCommand>,
    private readonly table: LeaseTable,
    private readonly view: ViewReplica,
    private readonly settings: LeaseSettings,
    handedOver: Deadlines,
  ) {
    this.review = coalesced(term, () => {
      this.#endCrashed();
      for (const name of this.queue.names) this.#offer(name);
    });
    this.queue = new WaitQueue(term);
    this.leases = new OpenLeases(term, table, handedOver, 2 * settings.electionTimeoutMs);
    this.leases.listeners.push((lease) => this.leases.isOpen(lease) || this.#offer(lease.grant.name));
    this.#embargo = new EmbargoManager(term, table, settings, this.review);
    this.review();
  }

  /** How long each lease has left, by token. One that is still being granted has no deadline yet. */
  get timeLeft(): [token: number, leftMs: number][] {
    const settled = this.leases.all.filter(({ uncommitted }) => uncommitted === 0);
    return settled.map(({ grant, expiresAtMs }) => [grant.token, expiresAtMs - this.term.nowMs]);
  }

  /** Called at the end of a step, so that waiters that asked together are told together. */
  tellWaiters(): void {
    if (this.#untold.size === 0) return;
    for (const [origin, untold] of this.#untold)
      for (const grants of chunksOf(untold, MAX_CLAIMS_PER_CALL)) origin.tell({ type: 'granted', grants });
    this.#untold.clear();
  }

  /** Work yields to a cordon only if another can take it over. A bare lease has no work to ask, and a seat's shards move apart. */
  reasonToYield(name: string): YieldCause | undefined {
    const lease = this.leases.get(name);
    if (lease?.isRevoked) return 'revoked';
    if (!lease?.grant.traits?.kind || !this.view.isCordoned(lease.grant.holder)) return undefined;
    return this.#firstFit(name) && 'cordoned';
  }

  #acquire(terms: Acquire, origin: LeaseOrigin, sentAtMs: number): OpenLease | Verdict {
    const { name, claim, ttlMs, traits } = terms;
    const { from: holder, boot } = origin;
    // Most calls are from waiters, whose terms have been checked.
    const isQueued = this.queue.keep(terms, origin, sentAtMs);
    if (isQueued && !this.#isFree(name)) return QUEUED;
    requireLeaseTerms(terms, this.settings.maxLeaseTtlMs);
    const own = this.#ownedBy(holder, terms);
    // A holder counts on the ttl that it asks for.
    if (own?.grant.boot === boot && own.grant.ttlMs === ttlMs) return own;
    if (this.#ended.has(holder, terms)) return NOT_HELD;
    this.#embargo.require(ttlMs);
    if (this.#isFree(name) && this.leases.size >= MAX_LEASES)
      throw new ForgeError('LIMIT_EXCEEDED', `${MAX_LEASES} leases are held, which is the limit. Release some.`);
    if (this.#isFree(name) && !this.#firstFit(name) && !this.view.isCordoned(holder) && !isQueued)
      return this.leases.grant({ name, holder, boot, claim, ttlMs, traits }, this.term.nowMs);
    if (terms.isTry) throw this.#refusalOfTry(name);
    if (!isQueued) this.queue.add(terms, origin, sentAtMs);
    this.#offer(name);
    return QUEUED;
  }

  #refusalOfTry(name: string): ForgeError {
    if (this.table.embargo.isOn) {
      const message = 'No lease is granted until those from before the recovery have run out. Try again later.';
      return new ForgeError('NO_QUORUM', message);
    }
    const holder = this.leases.get(name)?.grant.holder ?? this.#firstFit(name)?.origin.from;
    const cause = holder
      ? `is held by ${quote(holder)}. Try again later`
      : 'is not granted to a cordoned node. Use another';
    return new ForgeError('LEASE_HELD', `The lease ${quote(name)} ${cause}.`);
  }

  /** Grants a free lease to its first waiter that is fit. One that is passed over keeps its place. */
  #offer(name: string): void {
    const held = this.leases.get(name);
    if (held) return void this.#askToYield(held);
    const waiter = this.#isFree(name) && this.leases.size < MAX_LEASES && this.#firstFit(name);
    if (!waiter) return;
    const { terms, origin, sentAtMs } = waiter;
    const grant = { ...terms, holder: origin.from, boot: origin.boot };
    const lease = this.leases.grant(grant, expiryOf(waiter), ({ claim, token }) => {
      const untold = this.#untold.get(origin) ?? [];
      untold.push({ claim, token, sentAtMs });
      this.#untold.set(origin, untold);
    });
    this.#heard(lease, origin);
    this.queue.remove(origin.from, terms);
  }

  #firstFit(name: string): Waiter | undefined {
    for (const waiter of this.queue.waitersFor(name)) if (this.#isFit(waiter)) return waiter;
    return undefined;
  }

  /**
   * A dead waiter would hold the lease for the rest of its ttl. So its node must have been ALIVE ever since it asked: one
   * that has come back may be a new process. A waiter that is asking right now is alive, whatever gossip says.
   */
  #isFit({ origin, askedAtMs }: Waiter): boolean {
    const seemsAlive = this.view.hasBeenAliveSince(origin.from, askedAtMs) || askedAtMs === this.term.nowMs;
    return seemsAlive && !this.view.isCordoned(origin.from);
  }

  /**
   * In a rollout the longest waiter is the next to go, so a job whose owner leaves is given to the newest. After a failure
   * it is not, or a bad release would keep the job from the processes that can run it. A plain waiter keeps its turn.
   */
  #preferNewest(name: string): void {
    const isJob = (waiter?: Waiter): boolean => jobKindOf(waiter?.terms.traits) !== undefined;
    if (!isJob(this.#firstFit(name))) return;
    const newest = [...this.queue.waitersFor(name)].findLast((waiter) => isJob(waiter) && this.#isFit(waiter));
    if (newest) this.queue.moveToFront(newest);
  }

  /** It is said again at each renewal, so a notice may be lost. */
  #askToYield({ grant: { name, claim, traits }, origin }: OpenLease): void {
    const cause = traits?.kind && this.reasonToYield(name);
    if (cause) origin?.tell({ type: 'yield', claim, cause });
  }

  #heard(lease: OpenLease, origin: LeaseOrigin): void {
    lease.origin = origin;
    lease.heardAtMs = this.term.nowMs;
  }

  /** A holder that has called since the verdict is alive, or is a later process. */
  #endCrashed(): void {
    for (const lease of this.leases.all) {
      const { traits, holder } = lease.grant;
      if (traits?.releaseOnCrash && this.view.hasCrashedSince(holder, lease.heardAtMs))
        this.leases.end(lease, 'crashed');
    }
  }

  #confirm(found: readonly (OpenLease | Verdict)[], origin: LeaseOrigin): Deferred<Verdicts> {
    const verdictOn = (item: OpenLease | Verdict): Verdict => {
      if ('type' in item) return item;
      if (!this.leases.isOpen(item)) return NOT_HELD;
      return item.isRevoked ? REVOKED : { type: 'held', token: item.grant.token };
    };
    const leases = found.filter((item) => 'grant' in item);
    for (const lease of leases) {
      this.#heard(lease, origin);
      this.#askToYield(lease);
    }
    return (reply) =>
      this.leases.renew(leases, () => reply({ value: { type: 'verdicts', verdicts: found.map(verdictOn) } }));
  }

  #renewable(holder: string, claim: Renew): OpenLease | undefined {
    const own = this.#ownedBy(holder, claim);
    return own?.grant.token === claim.token ? own : undefined;
  }

  #release(holder: string, claims: readonly Release[]): Done {
    // The waiters first, or one of them could be granted what another gives up.
    for (const id of claims) this.queue.remove(holder, id);
    for (const id of claims) {
      const own = this.#ownedBy(holder, id);
      if (own && (id.isLeaving || this.view.isCordoned(holder))) this.#preferNewest(id.name);
      if (own) this.leases.end(own, 'released');
      this.#ended.add(holder, id);
    }
    return DONE;
  }

  #ownedBy(holder: string, { name, claim }: ClaimId): OpenLease | undefined {
    const lease = this.leases.get(name);
    return lease?.grant.holder === holder && lease.grant.claim === claim ? lease : undefined;
  }

  #isFree(name: string): boolean {
    return !this.leases.get(name) && !this.table.embargo.isOn;
  }
}

/** One claim's refusal is not its batch's. */
function orFailure(decide: () => OpenLease | Verdict): OpenLease | Verdict {
  try {
    return decide();
  } catch (error) {
    if (!(error instanceof ForgeError)) throw error;
    return { type: 'failed', ...failureOf(error) };
  }
}
