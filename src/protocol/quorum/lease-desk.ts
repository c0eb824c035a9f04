import { ForgeError } from '../errors.js';
import { compareText } from '../text.js';
import type { Timer } from '../timers.js';
import { stamp } from './fencing.js';
import { type Grant, pageFrom } from './ledger.js';
import type { Acquire, Claimant, LeaseInfo, Release, Renew, Respond } from './messages.js';
import { MAX_LEASES } from './settings.js';
import type { Tenure } from './tenure.js';
import { TtlLimit } from './ttl-limit.js';
import { WaitingRoom } from './waiting-room.js';

interface Tenancy {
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
export class LeaseDesk {
  readonly #tenure: Tenure;
  readonly #tenancies = new Map<string, Tenancy>();
  readonly #waitingRoom: WaitingRoom;
  readonly #ttlLimit: TtlLimit;

  constructor(tenure: Tenure) {
    this.#tenure = tenure;
    this.#waitingRoom = new WaitingRoom(tenure, (name) => this.#isFree(name));
    // The last leader may have renewed any of them at its last moment, so each gets its full time again.
    for (const grant of tenure.ledger.leases.values()) this.#hold(this.#open(grant));
    this.#ttlLimit = new TtlLimit(tenure);
  }

  acquire({ name, claim, ttlMs }: Acquire, { from: holder, boot }: Claimant, respond: Respond): void {
    const { context, replica } = this.#tenure;
    const own = this.#ownedBy(holder, name, claim);
    const waiter = waiterOf(holder, claim);
    // A holder counts on the ttl that it asks for.
    if (own?.grant.boot === boot && own.grant.ttlMs === ttlMs && own.state !== 'ending') {
      this.#confirm(own, respond);
      return;
    }
    this.#ttlLimit.require(ttlMs);
    if (context.directory.isCordoned(holder)) {
      this.#waitingRoom.putOff(name, waiter, respond);
    } else if (!this.#isFree(name) || !this.#waitingRoom.isNext(name, waiter)) {
      this.#waitingRoom.seat(name, waiter, respond);
    } else if (this.#tenancies.size >= MAX_LEASES) {
      throw new ForgeError('LIMIT_EXCEEDED', `${MAX_LEASES} leases are held, which is the limit. Release some.`);
    } else {
      const token = stamp(replica.hard.generation, replica.log.lastIndex + 1);
      const granting = this.#open({ type: 'grant', name, holder, boot, claim, ttlMs, token });
      granting.respond = respond;
      this.#waitingRoom.remove(name, waiter);
      this.#tenure.propose(granting.grant, () => granting.state === 'granting' && this.#hold(granting));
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
    this.#waitingRoom.remove(name, waiterOf(holder, claim));
    if (own) this.#end(own, respond);
    else respond({ type: 'done' });
  }

  list(after: string): LeaseInfo[] {
    const leases = [...this.#tenure.ledger.leases.values()]
      .filter(({ name }) => name > after)
      .sort((a, b) => compareText(a.name, b.name));
    return pageFrom(leases, 0).map(({ name, holder, token, ttlMs }) => ({ name, holder, token, ttlMs }));
  }

  #ownedBy(holder: string, name: string, claim: string): Tenancy | undefined {
    const tenancy = this.#tenancies.get(name);
    return tenancy?.grant.holder === holder && tenancy.grant.claim === claim ? tenancy : undefined;
  }

  #isFree(name: string): boolean {
    return !this.#tenancies.has(name) && !this.#tenure.ledger.embargo.isOn;
  }

  #open(grant: Grant): Tenancy {
    const tenancy: Tenancy = { grant, state: 'granting', expiresAtMs: Number.POSITIVE_INFINITY };
    this.#tenancies.set(grant.name, tenancy);
    return tenancy;
  }

  #hold(tenancy: Tenancy): void {
    tenancy.state = 'held';
    this.#confirm(tenancy, tenancy.respond);
    tenancy.respond = undefined;
    this.#expireWhenDue(tenancy);
  }

  #confirm(tenancy: Tenancy, respond: Respond | undefined): void {
    if (tenancy.state === 'granting') {
      tenancy.respond = respond;
    } else {
      tenancy.expiresAtMs = this.#tenure.nowMs + tenancy.grant.ttlMs;
      respond?.({ type: 'held', token: tenancy.grant.token });
    }
  }

  #expireWhenDue(tenancy: Tenancy): void {
    const leftMs = tenancy.expiresAtMs - this.#tenure.nowMs;
    if (leftMs <= 0) this.#end(tenancy, undefined);
    else tenancy.timer = this.#tenure.after(leftMs, () => this.#expireWhenDue(tenancy));
  }

  #end(tenancy: Tenancy, respond: Respond | undefined): void {
    const { name, token } = tenancy.grant;
    if (tenancy.state === 'granting') tenancy.respond?.({ type: 'notHeld' });
    tenancy.respond = respond;
    if (tenancy.state === 'ending') return;
    tenancy.state = 'ending';
    tenancy.timer?.cancel();
    this.#tenure.propose({ type: 'release', name, token }, () => {
      this.#tenancies.delete(name);
      this.#waitingRoom.wakeNext(name);
      tenancy.respond?.({ type: 'done' });
    });
  }
}

function waiterOf(holder: string, claim: string): string {
  return `${holder}\n${claim}`;
}
