// Nothing tells a node of other nodes' leases. So each listing that a dashboard asks for is compared with the last, and
// the leader is asked about the names that differ. It remembers their last holders, and so a dashboard that is opened
// after the fact still gets the true times.

import { LRUCache } from 'lru-cache';
import type { PastHolder } from '../../protocol/leases/history.js';
import type { LeaseInfo, LeaseReading } from '../../protocol/leases/operations.js';
import { MAX_LEASES } from '../../protocol/leases/settings.js';

/** A lease that is held for less is a lock, and leaves no trace. */
export const LONG_HELD_MS = 10_000;
const MAX_READS_PER_LISTING = 100;
/** Plain leases that are asked about although they have not changed. */
const MAX_LOOKED_UP = 100;

/** A singleton, schedule or long-held lease has begun, moved or ended. */
export interface Handover {
  readonly event: 'handover';
  readonly id: string;
  readonly kind: NonNullable<LeaseInfo['kind']> | 'lease';
  readonly from?: string;
  readonly to?: string;
  /** Why `from` lost it, if the leader still knows. */
  readonly reason?: PastHolder['reason'];
}

interface Seen {
  readonly lease: LeaseInfo;
  readonly firstSeenMs: number;
  lastSeenMs: number;
  /** From the leader, once it has been asked. */
  sinceMs?: number;
}

/** One holder's time with a lease. */
type Hold = Pick<PastHolder, 'holder' | 'token' | 'sinceMs'> & Partial<PastHolder>;

/** Follows who holds each lease, from one listing to the next. */
export class Handovers {
  #seen = new Map<string, Seen>();
  /** Jobs and long-held leases that have ended, and that the leader has yet to be asked about. */
  readonly #ended = new Map<string, Seen>();
  readonly #told = new LRUCache<string, true>({ max: MAX_LEASES });

  constructor(
    private readonly readLease: (name: string) => Promise<LeaseReading>,
    private readonly tell: (handover: Handover, atMs: number) => void,
  ) {}

  /** When its present holder got it, in Unix time. */
  sinceMs(name: string): number | undefined {
    return this.#seen.get(name)?.sinceMs;
  }

  async follow(leases: readonly LeaseInfo[], nowMs: number): Promise<void> {
    const before = this.#seen;
    this.#seen = new Map();
    for (const lease of leases) {
      const known = before.get(lease.name);
      const seen = known?.lease.token === lease.token ? known : { lease, firstSeenMs: nowMs, lastSeenMs: nowMs };
      seen.lastSeenMs = nowMs;
      this.#seen.set(lease.name, seen);
    }
    for (const [name, seen] of before) {
      const isNotable = seen.lease.kind || seen.lastSeenMs - (seen.sinceMs ?? seen.firstSeenMs) >= LONG_HELD_MS;
      if (isNotable && this.#seen.get(name) !== seen && this.#ended.size < MAX_LEASES) this.#ended.set(name, seen);
    }
    await Promise.all(this.#worthReading().map((name) => this.#read(name)));
  }

  #worthReading(): string[] {
    const all = [...this.#seen.values()];
    const jobs = all.filter(({ lease }) => lease.kind);
    const lasting = all.filter(({ lease, firstSeenMs, lastSeenMs }) => !lease.kind && lastSeenMs > firstSeenMs);
    const unread = (some: Seen[]): Seen[] => some.filter(({ sinceMs }) => sinceMs === undefined);
    const wanted = [...unread(jobs), ...this.#ended.values(), ...unread(lasting.slice(0, MAX_LOOKED_UP))];
    return [...new Set(wanted.map(({ lease }) => lease.name))].slice(0, MAX_READS_PER_LISTING);
  }

  async #read(name: string): Promise<void> {
    const { held, past } = await this.readLease(name);
    const [seen, ended] = [this.#seen.get(name), this.#ended.get(name)];
    this.#ended.delete(name);
    if (seen && seen.lease.token === held?.token) seen.sinceMs = held.sinceMs;
    const holds: Hold[] = [...past.toReversed(), ...(held ? [held] : [])];
    // Its end may not be committed yet, or short locks may have pushed it out of the leader's memory.
    if (ended && !holds.some(({ token }) => token === ended.lease.token))
      holds.push({ ...ended.lease, sinceMs: ended.sinceMs ?? ended.firstSeenMs, untilMs: ended.lastSeenMs });
    holds.sort((a, b) => a.token - b.token);

    const kind = (seen ?? ended)?.lease.kind ?? 'lease';
    const [first] = holds;
    if (first && kind !== 'lease' && holds.length === 1)
      this.#tellOnce(`+${first.token}`, first.sinceMs, { id: name, kind, to: first.holder });
    for (const [index, { holder: from, token, sinceMs, untilMs, reason }] of holds.entries()) {
      const next = holds[index + 1];
      if (untilMs === undefined) continue;
      if (kind === 'lease' && (untilMs - sinceMs < LONG_HELD_MS || next?.holder === from)) continue;
      if (next) this.#tellOnce(`+${next.token}`, next.sinceMs, { id: name, kind, from, to: next.holder, reason });
      else this.#tellOnce(`-${token}`, untilMs, { id: name, kind, from, reason });
    }
  }

  #tellOnce(change: string, atMs: number, handover: Omit<Handover, 'event'>): void {
    const key = `${change} ${handover.id}`;
    if (!this.#told.get(key)) this.tell({ event: 'handover', ...handover }, atMs);
    this.#told.set(key, true);
  }
}
