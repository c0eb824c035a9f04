import { byteLength } from '../core/text.js';

/** One store of one node. A node that loses its disk is no longer this voter. */
export interface Voter {
  readonly id: string;
  readonly store: number;
}

export interface Grant {
  readonly type: 'grant';
  readonly name: string;
  readonly holder: string;
  /** The holder's boot when it asked. */
  readonly boot: number;
  /** Names one call to acquire on that node, so that asking again is harmless. */
  readonly claim: string;
  readonly ttlMs: number;
  readonly token: number;
}

export interface RosterChange {
  readonly type: 'roster';
  readonly admit: readonly string[];
  readonly evict: readonly string[];
  readonly epoch: number;
}

/** After a recovery nothing is granted, until every lease that the survivor may have missed has run out. */
export interface Embargo {
  readonly type: 'embargo';
  readonly isOn: boolean;
  /** How long that takes, now or after the next recovery. */
  readonly waitMs: number;
  /** The longest ttl that every voter knows to wait for. Zero until a leader has set it. */
  readonly maxTtlMs: number;
}

/** What an entry of the log holds. */
export type Change =
  | Grant
  | RosterChange
  | { readonly type: 'release'; readonly name: string; readonly token: number }
  | { readonly type: 'voters'; readonly voters: readonly Voter[] }
  | Embargo
  | { readonly type: 'noop' };

/** Keeps a roster change, and a page of the roster, well inside a frame. */
export const IDS_PER_CHANGE = 250;
const PAGE_BYTES = 48 * 1024;

/** What the quorum has decided: the result of the committed changes, in order. */
export class Ledger {
  readonly roster = new Set<string>();
  readonly leases = new Map<string, Grant>();
  epoch = 0;
  embargo: Embargo = { type: 'embargo', isOn: false, waitMs: 0, maxTtlMs: 0 };
  voters: readonly Voter[] = [];

  constructor(changes: Iterable<Change>) {
    for (const change of changes) this.apply(change);
  }

  apply(change: Change): void {
    switch (change.type) {
      case 'grant':
        if (!this.leases.has(change.name)) this.leases.set(change.name, change);
        break;
      case 'release':
        if (this.leases.get(change.name)?.token === change.token) this.leases.delete(change.name);
        break;
      case 'roster':
        for (const id of change.admit) this.roster.add(id);
        for (const id of change.evict) this.roster.delete(id);
        this.epoch = change.epoch;
        break;
      case 'voters':
        this.voters = change.voters;
        break;
      case 'embargo':
        this.embargo = change;
        break;
    }
  }

  /** The shortest history that leads here, which is all that a snapshot is. */
  toChanges(): Change[] {
    return [
      { type: 'voters', voters: this.voters },
      this.embargo,
      ...admissions([...this.roster], this.epoch),
      ...this.leases.values(),
    ];
  }
}

/** The longest ttl that these changes allow for, or hold. */
export function longestTtlMs(changes: Iterable<Change>): number {
  let longestMs = 0;
  for (const change of changes) {
    if (change.type === 'embargo') longestMs = Math.max(longestMs, change.waitMs);
    if (change.type === 'grant') longestMs = Math.max(longestMs, change.ttlMs);
  }
  return longestMs;
}

export function admissions(ids: readonly string[], epoch: number): RosterChange[] {
  return Array.from({ length: Math.ceil(ids.length / IDS_PER_CHANGE) || 1 }, (_, page) => {
    return { type: 'roster', admit: ids.slice(page * IDS_PER_CHANGE, (page + 1) * IDS_PER_CHANGE), evict: [], epoch };
  });
}

/** As many items from `start` on as fit in one message. */
export function pageFrom<Item>(items: readonly Item[], start: number): Item[] {
  let end = start;
  for (let bytes = 0; end < items.length && bytes < PAGE_BYTES; end++) bytes += byteLength(JSON.stringify(items[end]));
  return items.slice(start, end);
}
