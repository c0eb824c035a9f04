// Who gets a lease. open-leases.ts says why no two overlap. A claim belongs to one node, and its grant to one boot. A
// later boot may only renew or release it, for a `lease run` that has outlived its daemon.

import { ForgeError, failureOf } from '../core/errors.js';
import { chunksOf, pageFrom } from '../core/limits.js';
import type { Deferred, Handlers } from '../core/operations.js';
import { DONE, type Done, gathered, type Term } from '../core/term.js';
import { compareText } from '../core/text.js';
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
  type LEASE_OPERATIONS,
  type LeaseInfo,
  MAX_CLAIMS_PER_CALL,
  NOT_HELD,
  QUEUED,
  type Renew,
  type Verdict,
  type Verdicts,
} from './operations.js';
import { type LeaseSettings, MAX_LEASES, requireLeaseTerms } from './settings.js';
import { expiryOf, type LeaseOrigin, type Waiter, WaitQueue } from './wait-queue.js';

/** Grants, renews and ends leases for one term. */
export class LeaseManager {
  readonly handlers: Handlers<typeof LEASE_OPERATIONS, 'leader', LeaseOrigin> = {
    acquire: ({ claims, sentAtMs }, origin) =>
      this.#confirm(claims.map((terms) => orFailure(() => this.#acquire(terms, origin, sentAtMs)))),
    renew: ({ claims }, { from }) => this.#confirm(claims.map((claim) => this.#renewable(from, claim) ?? NOT_HELD)),
    release: ({ claims }, { from }) => this.#release(from, claims),
    releaseSession: ({ session }, { from }) => {
      const waiters = this.#queue.names.flatMap((name) => [...this.#queue.waitersFor(name)]);
      const claims = [...waiters.map(({ terms }) => terms), ...this.#leases.all.map(({ grant }) => grant)];
      const ofSession = claims.filter(({ claim }) => isInSession(claim, session));
      return this.#release(from, ofSession);
    },
    listLeases: ({ after }) => ({ type: 'leases', leases: this.#list(after) }),
  };
  /** For when a waiter that was passed over may have become fit. */
  readonly reviewWaiters: () => void;
  readonly #leases: OpenLeases;
  readonly #queue: WaitQueue;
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
    this.reviewWaiters = gathered(term, () => {
      for (const name of this.#queue.names) this.#offer(name);
    });
    this.#queue = new WaitQueue(term);
    this.#leases = new OpenLeases(term, table, handedOver, 2 * settings.electionTimeoutMs, (name) => this.#offer(name));
    this.#embargo = new EmbargoManager(term, table, settings, this.reviewWaiters);
  }

  /** How long each lease has left, by token. One that is still being granted has no deadline yet. */
  get timeLeft(): [token: number, leftMs: number][] {
    const settled = this.#leases.all.filter(({ uncommitted }) => uncommitted === 0);
    return settled.map(({ grant, expiresAtMs }) => [grant.token, expiresAtMs - this.term.nowMs]);
  }

  /** Called at the end of a step, so that waiters that asked together are told together. */
  tellWaiters(): void {
    if (this.#untold.size === 0) return;
    for (const [origin, untold] of this.#untold)
      for (const grants of chunksOf(untold, MAX_CLAIMS_PER_CALL)) origin.tell({ type: 'granted', grants });
    this.#untold.clear();
  }

  #acquire(terms: Acquire, origin: LeaseOrigin, sentAtMs: number): OpenLease | Verdict {
    const { name, claim, ttlMs } = terms;
    const { from: holder, boot } = origin;
    // Most calls are from waiters, whose terms have been checked.
    const isQueued = this.#queue.keep(terms, origin, sentAtMs);
    if (isQueued && !this.#isFree(name)) return QUEUED;
    requireLeaseTerms(terms, this.settings.maxLeaseTtlMs);
    const own = this.#ownedBy(holder, terms);
    // A holder counts on the ttl that it asks for.
    if (own?.grant.boot === boot && own.grant.ttlMs === ttlMs) return own;
    if (this.#ended.has(holder, terms)) return NOT_HELD;
    this.#embargo.require(ttlMs);
    if (this.#isFree(name) && this.#leases.size >= MAX_LEASES)
      throw new ForgeError('LIMIT_EXCEEDED', `${MAX_LEASES} leases are held, which is the limit. Release some.`);
    if (this.#isFree(name) && !this.#queue.has(name) && !this.view.isCordoned(holder))
      return this.#leases.grant({ name, holder, boot, claim, ttlMs }, this.term.nowMs);
    if (!isQueued) this.#queue.add(terms, origin, sentAtMs);
    this.#offer(name);
    return QUEUED;
  }

  /** Grants a free lease to its first waiter that is fit. One that is passed over keeps its place. */
  #offer(name: string): void {
    if (!this.#isFree(name) || this.#leases.size >= MAX_LEASES) return;
    for (const waiter of this.#queue.waitersFor(name)) {
      if (!this.#isFit(waiter)) continue;
      const { terms, origin, sentAtMs } = waiter;
      this.#leases.grant({ ...terms, holder: origin.from, boot: origin.boot }, expiryOf(waiter), ({ claim, token }) => {
        const untold = this.#untold.get(origin) ?? [];
        untold.push({ claim, token, sentAtMs });
        this.#untold.set(origin, untold);
      });
      this.#queue.remove(origin.from, terms);
      return;
    }
  }

  /**
   * One that has died would hold the lease up for the rest of its ttl. So its node must have been ALIVE ever since it
   * asked, since that may be a new process by now. Gossip's word yields to a call just made.
   */
  #isFit({ origin: { from }, askedAtMs }: Waiter): boolean {
    const { view } = this;
    const seemsAlive = (view.statusOf(from) ?? 'ALIVE') === 'ALIVE' && (view.sinceMs(from) ?? 0) <= askedAtMs;
    return !view.isCordoned(from) && (seemsAlive || askedAtMs === this.term.nowMs);
  }

  #confirm(found: readonly (OpenLease | Verdict)[]): Deferred<Verdicts> {
    const verdictOn = (item: OpenLease | Verdict): Verdict => {
      if ('type' in item) return item;
      return this.#leases.isOpen(item) ? { type: 'held', token: item.grant.token } : NOT_HELD;
    };
    const leases = found.filter((item) => 'grant' in item);
    return (reply) =>
      this.#leases.renew(leases, () => reply({ value: { type: 'verdicts', verdicts: found.map(verdictOn) } }));
  }

  #renewable(holder: string, claim: Renew): OpenLease | undefined {
    const own = this.#ownedBy(holder, claim);
    return own?.grant.token === claim.token ? own : undefined;
  }

  #release(holder: string, claims: readonly ClaimId[]): Done {
    // The waiters first, or one of them could be granted what another gives up.
    for (const id of claims) this.#queue.remove(holder, id);
    for (const id of claims) {
      const own = this.#ownedBy(holder, id);
      if (own) this.#leases.end(own);
      this.#ended.add(holder, id);
    }
    return DONE;
  }

  #list(after: string): LeaseInfo[] {
    const grants = [...this.table.grants.values()]
      .filter(({ name, token }) => name > after && this.#leases.get(name)?.grant.token === token)
      .sort((a, b) => compareText(a.name, b.name));
    return pageFrom(grants, 0).map(({ name, holder, token, ttlMs }) => ({ name, holder, token, ttlMs }));
  }

  #ownedBy(holder: string, { name, claim }: ClaimId): OpenLease | undefined {
    const lease = this.#leases.get(name);
    return lease?.grant.holder === holder && lease.grant.claim === claim ? lease : undefined;
  }

  #isFree(name: string): boolean {
    return !this.#leases.get(name) && !this.table.embargo.isOn;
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
