import { ALONE_MS } from '../../quorum/settings.js';
import type { MembershipEffect } from '../io.js';
import type { Status } from './record.js';

/** All that the quorum learns from gossip. Of the updates with one `key`, only the latest matters. */
export type ViewUpdate = { readonly type: 'view'; readonly key: string } & (
  | {
      readonly kind: 'member';
      readonly id: string;
      readonly addr: string;
      readonly status: Status;
      readonly planned: boolean;
    }
  | { readonly kind: 'reaped'; readonly id: string }
  | { readonly kind: 'cordons'; readonly ids: readonly string[] }
  | { readonly kind: 'neighbours'; readonly addrs: readonly string[] }
  | { readonly kind: 'alone'; readonly isAlone: boolean }
  | { readonly kind: 'joined' }
);

export function viewUpdateOf(effect: MembershipEffect): ViewUpdate | undefined {
  const type = 'view';
  if (effect.type === 'keep') return { type, key: 'neighbours', kind: 'neighbours', addrs: effect.addrs };
  if (effect.type === 'alone') return { type, key: 'alone', kind: 'alone', isAlone: effect.isAlone };
  if (effect.type === 'persist') {
    return {
      type,
      key: 'cordons',
      kind: 'cordons',
      ids: effect.state.cordons.filter(({ cordoned }) => cordoned).map(({ id }) => id),
    };
  }
  if (effect.type !== 'emit') return undefined;
  const { event } = effect;
  if (event.event === 'member') {
    const { id, addr, status, planned } = event;
    return { type, key: `/${id}`, kind: 'member', id, addr, status, planned };
  }
  if (event.event === 'reaped') return { type, key: `/${event.id}`, kind: 'reaped', id: event.id };
  return event.event === 'joined' ? { type, key: 'joined', kind: 'joined' } : undefined;
}

interface Listing {
  readonly addr: string;
  readonly status: Status;
  readonly planned: boolean;
  readonly sinceMs: number;
}

/** Gossip's report, as the quorum holds it: where members are, and who seems alive. No safety rests on it. */
export class ViewReplica {
  readonly #listings = new Map<string, Listing>();
  #cordoned: ReadonlySet<string> = new Set();
  #neighbours: readonly string[] = [];
  #hasJoined = false;
  #isAlone = false;

  /** Until then this node's id may turn out to be taken, so it must not speak as a voter. */
  get hasJoined(): boolean {
    return this.#hasJoined;
  }

  /** It has seeds, and none has answered yet. */
  get isStillJoining(): boolean {
    return !this.#hasJoined && !this.#isAlone;
  }

  /** The addresses to which this node keeps streams open. */
  get neighbours(): readonly string[] {
    return this.#neighbours;
  }

  update(update: ViewUpdate, nowMs: number): void {
    switch (update.kind) {
      case 'member': {
        const { id, addr, status, planned } = update;
        const before = this.#listings.get(id);
        this.#listings.set(id, { addr, status, planned, sinceMs: before?.status === status ? before.sinceMs : nowMs });
        break;
      }
      case 'reaped':
        this.#listings.delete(update.id);
        break;
      case 'cordons':
        this.#cordoned = new Set(update.ids);
        break;
      case 'neighbours':
        this.#neighbours = update.addrs;
        break;
      case 'alone':
        this.#isAlone = update.isAlone;
        break;
      case 'joined':
        this.#hasJoined = true;
    }
  }

  /** Whether a node that has run for so long may act: it has joined, or nobody has shown up. */
  isAwakeAfter(uptimeMs: number): boolean {
    return this.#hasJoined || uptimeMs >= ALONE_MS;
  }

  addrOf(id: string): string | undefined {
    return this.#hasJoined ? this.#listings.get(id)?.addr : undefined;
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
