import { MAX_MEMBERS } from '../../core/limits.js';
import type { Context } from '../view/context.js';
import { withDefaults } from '../view/merge.js';
import type { Cordon, Peer } from '../view/record.js';
import type { BroadcastQueue } from './broadcast-queue.js';

/** Lifted cordons outlive their members, or an old disk could bring back a cordon that an operator has lifted. */
const MAX_LIFTED = 1024;
/** After a start, how long a cordoned member has to turn up before it is listed as DEAD. */
const ABSENCE_TIMEOUT_MS = 3000;

/** Sets, lifts and takes in cordons, and keeps their number bounded. */
export class Cordons {
  /** `saved` has the addresses of the members that were cordoned when this node last ran. */
  constructor(
    private readonly context: Context,
    private readonly broadcasts: BroadcastQueue,
    private saved: readonly Peer[],
  ) {
    if (saved.length > 0) context.runtime.afterAbout(ABSENCE_TIMEOUT_MS, () => this.#listAbsentees());
  }

  cordonedPeers(): Peer[] {
    const { table } = this.context;
    return table.cordons().flatMap(({ id, cordoned }) => {
      const peer = cordoned && (table.get(id) ?? this.saved.find((saved) => saved.id === id));
      return peer ? { id, addr: peer.addr } : [];
    });
  }

  /** The version is above that of every cordon, so it also beats one of this member's that has been dropped here. */
  set(id: string, cordoned: boolean, reason: string): void {
    const highest = this.context.table.cordons().reduce((max, { version }) => Math.max(max, version), 0);
    this.#take({ id, version: Math.min(highest + 1, Number.MAX_SAFE_INTEGER), cordoned, reason });
  }

  hear(cordon: Cordon): void {
    const { table } = this.context;
    const hasRoom = table.cordonCount < (cordon.cordoned ? MAX_MEMBERS : MAX_LIFTED);
    if (hasRoom || table.cordon(cordon.id) || table.get(cordon.id)) this.#take(cordon);
  }

  #take(cordon: Cordon): void {
    const { table } = this.context;
    const countBefore = table.cordonCount;
    this.broadcasts.spreadCordon(cordon);
    if (table.cordonCount === countBefore || countBefore < MAX_LIFTED) return;
    const oldest = table.cordons().find(({ id, cordoned }) => !cordoned && !table.get(id));
    if (oldest) table.dropCordon(oldest.id);
  }

  /** After a restart of the whole cluster, a member that is still down for maintenance must not vanish from view. */
  #listAbsentees(): void {
    const { table } = this.context;
    for (const { id, addr } of this.saved.filter((peer) => table.isCordoned(peer.id) && !table.get(peer.id)))
      table.merge(withDefaults({ id, addr, incarnation: 0, status: 'DEAD', verdict: 'silent' }));
    this.saved = [];
  }
}
