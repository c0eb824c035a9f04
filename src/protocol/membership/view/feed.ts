// The one way in which the view leaves the membership actor. A reader gets a reset, then a snapshot, then each change.
// A restarted actor has lost its table and relearns it from its peers, so readers keep what they had until `synced`, and
// then drop whatever was not said again. Dropping it at the reset would cost a leader its followers' addresses.

import type { Status } from './record.js';
import type { MemberChange, Reaped } from './status.js';

/** A peer has answered, and this node's id has proved to be free. */
export interface Joined {
  readonly event: 'joined';
}

export type MembershipEvent = MemberChange | Reaped | Joined;

export type ViewUpdate =
  | MembershipEvent
  | { readonly event: 'reset' }
  | { readonly event: 'synced' }
  | { readonly event: 'cordons'; readonly ids: readonly string[] }
  /** The addresses to which this node keeps streams open. */
  | { readonly event: 'neighbours'; readonly addrs: readonly string[] }
  /** Before it has joined: whether it has no seed but itself, and so nothing to join. */
  | { readonly event: 'alone'; readonly isAlone: boolean };

export interface ViewChanged {
  readonly type: 'view';
  readonly update: ViewUpdate;
}

/** Of the updates with one key, a reader that has fallen behind needs only the latest. */
export function keyOf(update: ViewUpdate): string {
  return 'id' in update ? `/${update.id}` : update.event;
}

/** How long after its start a membership actor is taken to have heard of every member that it can. */
export const SYNC_MS = 5000;
/** How long a node that has met nobody waits for an id conflict, or an earlier quorum, to show before it acts alone. */
export const ALONE_MS = 1500;

interface Listing {
  readonly addr: string;
  readonly status: Status;
  readonly planned: boolean;
  readonly seemsCrashed: boolean;
  readonly sinceMs: number;
}

/** The quorum's copy of the view: where members are, and who seems alive. No safety rests on it. */
export class ViewReplica {
  readonly #listings = new Map<string, Listing>();
  /** Until then this node's id may turn out to be taken, so it must not speak as a voter. */
  hasJoined = false;
  neighbours: readonly string[] = [];
  #unconfirmed = new Set<string>();
  #cordoned: ReadonlySet<string> = new Set();
  #isAlone = false;

  /** It has seeds, and none has answered yet. */
  get isStillJoining(): boolean {
    return !this.hasJoined && !this.#isAlone;
  }

  update(update: ViewUpdate, nowMs: number): void {
    if (update.event === 'reset') this.#unconfirmed = new Set(this.#listings.keys());
    else if (update.event === 'synced') for (const id of this.#unconfirmed) this.update({ event: 'reaped', id }, nowMs);
    else if (update.event === 'cordons') this.#cordoned = new Set(update.ids);
    else if (update.event === 'neighbours') this.neighbours = update.addrs;
    else if (update.event === 'alone') this.#isAlone = update.isAlone;
    else if (update.event === 'joined') this.hasJoined = true;
    else this.#relist(update, nowMs);
  }

  #relist(change: MemberChange | Reaped, nowMs: number): void {
    this.#unconfirmed.delete(change.id);
    if (change.event === 'reaped') return void this.#listings.delete(change.id);
    const { id, addr, status, planned, reason } = change;
    const before = this.#listings.get(id);
    const sinceMs = before?.status === status ? before.sinceMs : nowMs;
    const seemsCrashed = reason === 'refused' || (reason === 'updated' && before?.seemsCrashed === true);
    this.#listings.set(id, { addr, status, planned, seemsCrashed, sinceMs });
  }

  /** Whether a node that has run for so long may act: it has joined, or nobody has shown up, or nobody could. */
  isAwakeAfter(uptimeMs: number, isUnknownToAll = false): boolean {
    return this.hasJoined || uptimeMs >= ALONE_MS || (isUnknownToAll && this.#isAlone);
  }

  addrOf(id: string): string | undefined {
    return this.hasJoined ? this.listedAddrOf(id) : undefined;
  }

  listedAddrOf(id: string): string | undefined {
    return this.#listings.get(id)?.addr;
  }

  statusOf(id: string): Status | undefined {
    return this.#listings.get(id)?.status;
  }

  /** When this node saw it take its present status. */
  sinceMs(id: string): number | undefined {
    return this.#listings.get(id)?.sinceMs;
  }

  isAlive(id: string): boolean {
    return this.statusOf(id) === 'ALIVE';
  }

  /** If it has not, the process that spoke at that time may be gone. Of a stranger, nothing bad is known. */
  hasBeenAliveSince(id: string, atMs: number): boolean {
    const { status = 'ALIVE', sinceMs = atMs } = this.#listings.get(id) ?? {};
    return status === 'ALIVE' && sinceMs <= atMs;
  }

  /** A verdict needs two members' word. The last one that is ALIVE has only its own, so that must do. */
  hasCrashedSince(id: string, atMs: number): boolean {
    const listing = this.#listings.get(id);
    if (!listing?.seemsCrashed || listing.sinceMs < atMs) return false;
    return listing.status === 'DEAD' || this.alive().length <= 1;
  }

  /** A watcher has seen its process end, and not merely fall silent. */
  seemsCrashed(id: string): boolean {
    return this.#listings.get(id)?.seemsCrashed === true;
  }

  isCordoned(id: string): boolean {
    return this.#cordoned.has(id);
  }

  /** It has said goodbye, or is cordoned. */
  isAbsenceAnnounced(id: string): boolean {
    return this.#listings.get(id)?.planned === true || this.isCordoned(id);
  }

  /** Those of these members that gossip knows nothing of. Before this node has joined, that says nothing about them. */
  missingAmong(ids: Iterable<string>): string[] {
    if (this.isStillJoining) return [];
    return [...new Set(ids)].filter((id) => !this.#listings.has(id) && !this.isCordoned(id)).sort();
  }

  alive(): string[] {
    return [...this.#listings.keys()].filter((id) => this.isAlive(id));
  }
}
