// Leases, after Gray and Cheriton (1989). No two on one name overlap, because:
// - A grant is answered only once it is committed, so every later leader knows of it.
// - The next grant follows the end of the last in the log. An end is proposed only on release, or a whole ttl after the
//   last renewal was answered, by which time the holder has given up (holder.ts).
// - A renewal is not written. It is answered only under the leader's lease, so before any successor serves, and each
//   new leader gives every lease its full ttl again.
//
// A token is its grant's place in the log, so tokens rise. A claim belongs to one node, and its grant to one boot. A
// later boot may only renew or release it, for a `lease run` that has outlived its daemon.

import { ForgeError } from '../core/errors.js';
import { pageFrom } from '../core/limits.js';
import type { Handlers, Reply } from '../core/operations.js';
import { type CallOrigin, DONE, type Done, type Term } from '../core/term.js';
import { compareText } from '../core/text.js';
import type { Timer } from '../core/timers.js';
import type { ViewReplica } from '../membership/view/feed.js';
import { EmbargoManager } from './embargo.js';
import type { Grant, LeaseCommand, LeaseTable } from './lease-table.js';
import type { Acquire, LEASE_OPERATIONS, LeaseInfo, LeaseResult, Release, Renew } from './operations.js';
import { type LeaseSettings, MAX_LEASES, requireLeaseTerms } from './settings.js';
import { NOT_HELD, WaitQueue } from './wait-queue.js';

interface LeaseState {
  readonly grant: Grant;
  phase: 'granting' | 'held' | 'ending';
  expiresAtMs: number;
  timer?: Timer;
  /** Whoever waits for the change that is under way. */
  onGranted?: Reply<LeaseResult>;
  onEnded?: Reply<Done>;
}

/** Grants, renews and ends leases for one term. */
export class LeaseManager {
  readonly handlers: Handlers<typeof LEASE_OPERATIONS, 'leader', CallOrigin> = {
    acquire: (input, origin) => (reply) => this.#acquire(input, origin, reply),
    renew: (input, origin) => (reply) => this.#renew(input, origin.from, reply),
    release: (input, origin) => (reply) => this.#release(input, origin.from, reply),
    listLeases: ({ after }) => ({ type: 'leases', leases: this.#list(after) }),
  };
  readonly #leases = new Map<string, LeaseState>();
  readonly #waitQueue: WaitQueue;
  readonly #embargo: EmbargoManager;

  constructor(
    private readonly term: Term<LeaseCommand>,
    private readonly table: LeaseTable,
    private readonly view: ViewReplica,
    private readonly settings: LeaseSettings,
  ) {
    this.#waitQueue = new WaitQueue(term, settings, (name) => this.#isFree(name));
    // The last leader may have renewed any of them at its last moment, so each gets its full time again.
    for (const grant of table.grants.values()) this.#hold(this.#open(grant));
    this.#embargo = new EmbargoManager(term, table, settings);
  }

  #acquire({ name, claim, ttlMs }: Acquire, { from: holder, boot }: CallOrigin, reply: Reply<LeaseResult>): void {
    requireLeaseTerms({ name, ttlMs }, this.settings.maxLeaseTtlMs);
    const own = this.#ownedBy(holder, name, claim);
    const waiter = waiterOf(holder, claim);
    // A holder counts on the ttl that it asks for.
    if (own?.grant.boot === boot && own.grant.ttlMs === ttlMs && own.phase !== 'ending') {
      this.#confirm(own, reply);
      return;
    }
    this.#embargo.require(ttlMs);
    if (this.view.isCordoned(holder)) {
      this.#waitQueue.putOff(name, waiter, reply);
    } else if (!this.#isFree(name) || !this.#waitQueue.isNext(name, waiter)) {
      this.#waitQueue.enqueue(name, waiter, reply);
    } else if (this.#leases.size >= MAX_LEASES) {
      throw new ForgeError('LIMIT_EXCEEDED', `${MAX_LEASES} leases are held, which is the limit. Release some.`);
    } else {
      const grant: Grant = { type: 'grant', name, holder, boot, claim, ttlMs, token: this.term.nextToken };
      this.term.propose(grant, () => granting.phase === 'granting' && this.#hold(granting));
      const granting = this.#open(grant);
      granting.onGranted = reply;
      this.#waitQueue.remove(name, waiter);
    }
  }

  /** Never a lease whose end has been proposed: that entry may yet commit, under this leader or the next. */
  #renew({ name, claim, token }: Renew, holder: string, reply: Reply<LeaseResult>): void {
    const own = this.#ownedBy(holder, name, claim);
    if (own?.grant.token === token && own.phase === 'held') this.#confirm(own, reply);
    else reply(NOT_HELD);
  }

  #release({ name, claim }: Release, holder: string, reply: Reply<Done>): void {
    const own = this.#ownedBy(holder, name, claim);
    this.#waitQueue.remove(name, waiterOf(holder, claim));
    if (own) this.#end(own, reply);
    else reply({ value: DONE });
  }

  #list(after: string): LeaseInfo[] {
    const grants = [...this.table.grants.values()]
      .filter(({ name }) => name > after)
      .sort((a, b) => compareText(a.name, b.name));
    return pageFrom(grants, 0).map(({ name, holder, token, ttlMs }) => ({ name, holder, token, ttlMs }));
  }

  #ownedBy(holder: string, name: string, claim: string): LeaseState | undefined {
    const lease = this.#leases.get(name);
    return lease?.grant.holder === holder && lease.grant.claim === claim ? lease : undefined;
  }

  #isFree(name: string): boolean {
    return !this.#leases.has(name) && !this.table.embargo.isOn;
  }

  #open(grant: Grant): LeaseState {
    const lease: LeaseState = { grant, phase: 'granting', expiresAtMs: Infinity };
    this.#leases.set(grant.name, lease);
    return lease;
  }

  #hold(lease: LeaseState): void {
    lease.phase = 'held';
    this.#confirm(lease, lease.onGranted);
    lease.onGranted = undefined;
    this.#expireWhenDue(lease);
  }

  #confirm(lease: LeaseState, reply: Reply<LeaseResult> | undefined): void {
    if (lease.phase === 'granting') {
      lease.onGranted = reply;
    } else {
      lease.expiresAtMs = this.term.nowMs + lease.grant.ttlMs;
      reply?.({ value: { type: 'held', token: lease.grant.token } });
    }
  }

  #expireWhenDue(lease: LeaseState): void {
    const leftMs = lease.expiresAtMs - this.term.nowMs;
    if (leftMs <= 0) this.#end(lease, undefined);
    else lease.timer = this.term.after(leftMs, () => this.#expireWhenDue(lease));
  }

  #end(lease: LeaseState, reply: Reply<Done> | undefined): void {
    const { name, token } = lease.grant;
    if (lease.phase === 'granting') lease.onGranted?.(NOT_HELD);
    lease.onEnded = reply;
    if (lease.phase === 'ending') return;
    lease.phase = 'ending';
    lease.timer?.cancel();
    this.term.propose({ type: 'release', name, token }, () => {
      this.#leases.delete(name);
      this.#waitQueue.wakeNext(name);
      lease.onEnded?.({ value: DONE });
    });
  }
}

function waiterOf(holder: string, claim: string): string {
  return `${holder}\n${claim}`;
}
