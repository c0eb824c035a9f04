import { ForgeError } from '../core/errors.js';
import { stamp } from '../core/fencing.js';
import { compareText } from '../core/text.js';
import type { Timer } from '../core/timers.js';
import { type Grant, pageFrom } from '../quorum/features.js';
import type { Acquire, Claimant, LeaseInfo, Release, Renew, Respond } from '../quorum/messages.js';
import { MAX_LEASES } from '../quorum/settings.js';
import type { Term } from '../quorum/term.js';
import { TtlLimit } from './embargo.js';
import { WaitQueue } from './wait-queue.js';

interface LeaseState {
  readonly grant: Grant;
  state: 'granting' | 'held' | 'ending';
  expiresAtMs: number;
  timer?: Timer;
  /** Whoever waits for the change that is under way. */
  respond?: Respond;
}

/**
 * Grants, renews and ends leases while this node leads. Only grants and ends are written: a renewal rests on the leader's
 * lease. A claim belongs to one node. Its grant goes to one boot, and a later boot may only renew or release it, for a
 * `lease run` that has outlived its daemon.
 */
export class LeaseManager {
  readonly #term: Term;
  readonly #leases = new Map<string, LeaseState>();
  readonly #waitQueue: WaitQueue;
  readonly #ttlLimit: TtlLimit;

  constructor(term: Term) {
    this.#term = term;
    this.#waitQueue = new WaitQueue(term, (name) => this.#isFree(name));
    // The last leader may have renewed any of them at its last moment, so each gets its full time again.
    for (const grant of term.ledger.leases.values()) this.#hold(this.#open(grant));
    this.#ttlLimit = new TtlLimit(term);
  }

  acquire({ name, claim, ttlMs }: Acquire, { from: holder, boot }: Claimant, respond: Respond): void {
    const { context, replica } = this.#term;
    const own = this.#ownedBy(holder, name, claim);
    const waiter = waiterOf(holder, claim);
    // A holder counts on the ttl that it asks for.
    if (own?.grant.boot === boot && own.grant.ttlMs === ttlMs && own.state !== 'ending') {
      this.#confirm(own, respond);
      return;
    }
    this.#ttlLimit.require(ttlMs);
    if (context.view.isCordoned(holder)) {
      this.#waitQueue.putOff(name, waiter, respond);
    } else if (!this.#isFree(name) || !this.#waitQueue.isNext(name, waiter)) {
      this.#waitQueue.enqueue(name, waiter, respond);
    } else if (this.#leases.size >= MAX_LEASES) {
      throw new ForgeError('LIMIT_EXCEEDED', `${MAX_LEASES} leases are held, which is the limit. Release some.`);
    } else {
      const token = stamp(replica.hard.generation, replica.log.lastIndex + 1);
      const granting = this.#open({ type: 'grant', name, holder, boot, claim, ttlMs, token });
      granting.respond = respond;
      this.#waitQueue.remove(name, waiter);
      this.#term.propose(granting.grant, () => granting.state === 'granting' && this.#hold(granting));
    }
  }

  /** Never a lease whose end has been proposed: that entry may yet commit, under this leader or the next. */
  renew({ name, claim, token }: Renew, holder: string, respond: Respond): void {
    const own = this.#ownedBy(holder, name, claim);
    if (own?.grant.token === token && own.state === 'held') this.#confirm(own, respond);
    else respond({ type: 'notHeld' });
  }

  release({ name, claim }: Release, holder: string, respond: Respond): void {
    const own = this.#ownedBy(holder, name, claim);
    this.#waitQueue.remove(name, waiterOf(holder, claim));
    if (own) this.#end(own, respond);
    else respond({ type: 'done' });
  }

  list(after: string): LeaseInfo[] {
    const leases = [...this.#term.ledger.leases.values()]
      .filter(({ name }) => name > after)
      .sort((a, b) => compareText(a.name, b.name));
    return pageFrom(leases, 0).map(({ name, holder, token, ttlMs }) => ({ name, holder, token, ttlMs }));
  }

  #ownedBy(holder: string, name: string, claim: string): LeaseState | undefined {
    const lease = this.#leases.get(name);
    return lease?.grant.holder === holder && lease.grant.claim === claim ? lease : undefined;
  }

  #isFree(name: string): boolean {
    return !this.#leases.has(name) && !this.#term.ledger.embargo.isOn;
  }

  #open(grant: Grant): LeaseState {
    const lease: LeaseState = { grant, state: 'granting', expiresAtMs: Number.POSITIVE_INFINITY };
    this.#leases.set(grant.name, lease);
    return lease;
  }

  #hold(lease: LeaseState): void {
    lease.state = 'held';
    this.#confirm(lease, lease.respond);
    lease.respond = undefined;
    this.#expireWhenDue(lease);
  }

  #confirm(lease: LeaseState, respond: Respond | undefined): void {
    if (lease.state === 'granting') {
      lease.respond = respond;
    } else {
      lease.expiresAtMs = this.#term.nowMs + lease.grant.ttlMs;
      respond?.({ type: 'held', token: lease.grant.token });
    }
  }

  #expireWhenDue(lease: LeaseState): void {
    const leftMs = lease.expiresAtMs - this.#term.nowMs;
    if (leftMs <= 0) this.#end(lease, undefined);
    else lease.timer = this.#term.after(leftMs, () => this.#expireWhenDue(lease));
  }

  #end(lease: LeaseState, respond: Respond | undefined): void {
    const { name, token } = lease.grant;
    if (lease.state === 'granting') lease.respond?.({ type: 'notHeld' });
    lease.respond = respond;
    if (lease.state === 'ending') return;
    lease.state = 'ending';
    lease.timer?.cancel();
    this.#term.propose({ type: 'release', name, token }, () => {
      this.#leases.delete(name);
      this.#waitQueue.wakeNext(name);
      lease.respond?.({ type: 'done' });
    });
  }
}

function waiterOf(holder: string, claim: string): string {
  return `${holder}\n${claim}`;
}
