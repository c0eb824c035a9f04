import type { Context } from '../view/context.js';
import { isLive, type MemberRecord, type Peer } from '../view/record.js';

const MAX_LIVE = 16;
const MAX_LOST = 16;

export interface LostPeer extends Peer {
  /** It may only be cut off, unlike one that crashed or left. */
  readonly wasSilent: boolean;
  /** The longer it was known, and the later it was lost, the likelier it is to be found again. */
  readonly worth: number;
}

/** A few peers' addresses, kept past reaping and restarts so that a cluster can form again without its seeds. */
export class RememberedPeers {
  readonly #live = new Map<string, { readonly addr: string; readonly sinceMs: number }>();
  lost: LostPeer[];

  constructor(
    private readonly context: Context,
    saved: readonly Peer[],
  ) {
    this.lost = saved
      .slice(0, MAX_LIVE + MAX_LOST)
      .map((peer) => ({ ...peer, wasSilent: false, worth: context.runtime.nowMs }));
  }

  all(): Peer[] {
    const live = Array.from(this.#live, ([id, { addr }]) => ({ id, addr }));
    return [...live, ...this.lost.map(({ id, addr }) => ({ id, addr }))].slice(0, MAX_LIVE + MAX_LOST);
  }

  /** Returns whether there is something new to save. */
  recordChanged(record: MemberRecord): boolean {
    const { runtime, table } = this.context;
    const { id, verdict } = record;
    const held = this.#live.get(id);
    const isFound = (isLive(record) || verdict === 'forgotten') && this.lost.some((peer) => peer.id === id);
    if (isFound) this.lost = this.lost.filter((peer) => peer.id !== id);
    if (isLive(record)) return this.#remember(record) || isFound;
    if (!held) return isFound;

    this.#live.delete(id);
    if (verdict !== 'forgotten') {
      const peer = { id, addr: held.addr, wasSilent: verdict === 'silent', worth: 2 * runtime.nowMs - held.sinceMs };
      this.lost = [...this.lost, peer]
        .sort((a, b) => Number(b.wasSilent) - Number(a.wasSilent) || b.worth - a.worth)
        .slice(0, MAX_LOST);
    }
    for (const other of table.sampleAlive(runtime.random, MAX_LIVE)) this.#remember(other);
    return true;
  }

  #remember({ id, addr }: Peer): boolean {
    const held = this.#live.get(id);
    if (held ? held.addr === addr : this.#live.size >= MAX_LIVE) return false;
    this.#live.set(id, { addr, sinceMs: held?.sinceMs ?? this.context.runtime.nowMs });
    return true;
  }
}
