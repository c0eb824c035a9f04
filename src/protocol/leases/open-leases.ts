// Leases, after Gray and Cheriton (1989). No two on one name overlap, because:
// - A grant is answered only once it is committed, so every later leader knows of it.
// - The next grant follows the end of the last in the log. An end is proposed only on release, or a whole ttl after the
//   last renewal was answered, by which time the holder has given up (holder.ts). Nobody waits for it to commit: if it
//   is lost, the lease only runs out once more.
// - A renewal is not written. It is answered only under the leader's lease, so each new leader counts a whole ttl from
//   when the last one's lease is surely over. It counts less only where it knows better: a leader that hands over sends
//   the true deadlines, and a lease with half its time left is logged as quiet, and not renewed until that is undone.
//
// The one exception is asked for by name: with `releaseOnCrash`, gossip's word of a crash ends a lease.
//
// A token is its grant's place in the log, so tokens rise.

import { chunksOf } from '../core/paging.js';
import { coalesced, type Term } from '../core/term.js';
import type { Timer } from '../core/timers.js';
import { type Grant, type LeaseCommand, type LeaseTable, type Release, TOKENS_PER_QUIET } from './lease-table.js';
import type { LeaseOrigin } from './operations.js';

/** When leases end on this leader's clock, by token, as the last leader handed them over. */
export type Deadlines = ReadonlyMap<number, number>;

/** The share of its ttl that a quiet lease has left, at most. */
const QUIET_AT = 0.5;
/** Calls that may wait for one entry. Past this they go unanswered, and time out. */
const MAX_WAITING = 4096;

export interface OpenLease {
  readonly grant: Grant;
  expiresAtMs: number;
  isQuiet: boolean;
  isRevoked: boolean;
  /** When its holder last called this leader, and the way back. */
  heardAtMs: number;
  origin: LeaseOrigin | undefined;
  /** Its entries that are not committed yet. */
  uncommitted: number;
  timer: Timer | undefined;
}

/** The leases as one term's leader has them: those in the log, committed or not, each with its deadline. */
export class OpenLeases {
  /** Each hears of a lease when its grant is committed, and when it ends. */
  readonly listeners: ((lease: OpenLease) => unknown)[] = [];
  readonly #leases = new Map<string, OpenLease>();
  /** What waits for the latest entry. */
  #waiting: (() => void)[] = [];
  /** A holder's leases fall quiet together, and are logged together. */
  readonly #fallingQuiet: OpenLease[] = [];
  readonly #fallQuietSoon: () => void;

  /** A shorter ttl than `minQuietTtlMs` is not worth an entry. */
  constructor(
    private readonly term: Term<LeaseCommand>,
    table: LeaseTable,
    handedOver: Deadlines,
    private readonly minQuietTtlMs: number,
  ) {
    this.#fallQuietSoon = coalesced(term, () => this.#fallQuiet());
    for (const grant of table.grants.values()) {
      const isQuiet = table.quiet.has(grant.token);
      const latestMs = isQuiet ? term.nowMs + QUIET_AT * grant.ttlMs : term.soleSinceMs + grant.ttlMs;
      const lease = opened(grant, handedOver.get(grant.token) ?? latestMs);
      lease.isQuiet = isQuiet;
      lease.isRevoked = table.revoked.has(grant.name);
      this.#leases.set(grant.name, lease);
      lease.timer = term.after(0, () => this.#review(lease));
    }
  }

  get size(): number {
    return this.#leases.size;
  }

  get all(): OpenLease[] {
    return [...this.#leases.values()];
  }

  get(name: string): OpenLease | undefined {
    return this.#leases.get(name);
  }

  isOpen(lease: OpenLease): boolean {
    return this.#leases.get(lease.grant.name) === lease;
  }

  /** `onCommitted` is not called for a lease that has ended by then. */
  grant(
    terms: Omit<Grant, 'type' | 'token' | 'atMs'>,
    expiresAtMs: number,
    onCommitted?: (grant: Grant) => void,
  ): OpenLease {
    const { name, holder, boot, claim, ttlMs, traits } = terms;
    const { nextToken: token, wallClockMs: atMs } = this.term;
    const grant: Grant = { type: 'grant', name, holder, boot, claim, ttlMs, traits, token, atMs };
    const lease = opened(grant, expiresAtMs);
    this.#propose([lease], grant, () => {
      if (!this.isOpen(lease)) return;
      // Whoever asked for it is about to be answered, however long that has taken.
      if (onCommitted) onCommitted(grant);
      else this.#extend(lease);
      this.#tellListeners(lease);
      this.#review(lease);
    });
    this.#leases.set(name, lease);
    return lease;
  }

  /** Gives each that is still open a whole ttl, and calls back, as soon as every later leader would too. */
  renew(leases: readonly OpenLease[], done: () => void): void {
    const open = leases.filter((lease) => this.isOpen(lease) && !lease.isRevoked);
    const quiet = open.filter(({ isQuiet }) => isQuiet);
    this.#logQuiet(quiet, false);
    if (open.some(({ uncommitted }) => uncommitted > 0)) {
      if (this.#waiting.length < MAX_WAITING) this.#waiting.push(() => this.renew(open, done));
      return;
    }
    for (const lease of open) this.#extend(lease);
    done();
  }

  revoke(lease: OpenLease, onCommitted: () => void): void {
    const { name, token } = lease.grant;
    this.term.propose({ type: 'revoke', name, token }, onCommitted);
    lease.isRevoked = true;
  }

  end(lease: OpenLease, reason: Release['reason']): void {
    const { name, token } = lease.grant;
    lease.timer?.cancel();
    this.#leases.delete(name);
    this.term.proposeLazily({ type: 'release', name, token, reason, atMs: this.term.wallClockMs });
    this.#tellListeners(lease);
  }

  #tellListeners(lease: OpenLease): void {
    for (const listener of this.listeners) listener(lease);
  }

  /** Never shortens it: the last leader may still renew it too. */
  #extend(lease: OpenLease): void {
    lease.expiresAtMs = Math.max(lease.expiresAtMs, this.term.nowMs + lease.grant.ttlMs);
  }

  #review(lease: OpenLease): void {
    const { ttlMs } = lease.grant;
    const leftMs = lease.expiresAtMs - this.term.nowMs;
    if (leftMs <= 0) return void this.end(lease, 'expired');
    const untilQuietMs = lease.isQuiet || ttlMs < this.minQuietTtlMs ? leftMs : leftMs - QUIET_AT * ttlMs;
    if (untilQuietMs <= 0 && this.#fallingQuiet.push(lease) === 1) this.#fallQuietSoon();
    lease.timer = this.term.after(untilQuietMs > 0 ? untilQuietMs : leftMs, () => this.#review(lease));
  }

  #fallQuiet(): void {
    const isStillQuiet = (lease: OpenLease): boolean =>
      this.isOpen(lease) && lease.expiresAtMs - this.term.nowMs <= QUIET_AT * lease.grant.ttlMs;
    this.#logQuiet(this.#fallingQuiet.splice(0).filter(isStillQuiet), true);
  }

  #logQuiet(all: readonly OpenLease[], isQuiet: boolean): void {
    for (const leases of chunksOf(all, TOKENS_PER_QUIET)) {
      this.#propose(leases, { type: 'quiet', tokens: leases.map(({ grant }) => grant.token), isQuiet });
      for (const lease of leases) lease.isQuiet = isQuiet;
    }
  }

  #propose(leases: readonly OpenLease[], command: LeaseCommand, onCommitted?: () => void): void {
    const waiting: (() => void)[] = [];
    this.term.propose(command, () => {
      for (const lease of leases) lease.uncommitted--;
      onCommitted?.();
      for (const resume of waiting) resume();
    });
    for (const lease of leases) lease.uncommitted++;
    this.#waiting = waiting;
  }
}

function opened(grant: Grant, expiresAtMs: number): OpenLease {
  return {
    grant,
    expiresAtMs,
    isQuiet: false,
    isRevoked: false,
    heardAtMs: -Infinity,
    origin: undefined,
    uncommitted: 0,
    timer: undefined,
  };
}
