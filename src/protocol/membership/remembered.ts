import { isLive, type MemberRecord, type Peer } from './record.js';

const MAX_REMEMBERED = 32;

/** A few peers' addresses, kept past reaping and restarts so that a cluster can form again without its seeds. */
export class RememberedPeers {
  readonly #addrs = new Map<string, string>();
  /** Those that are not live, longest first. They make way for live ones. */
  readonly #lost = new Set<string>();

  constructor(saved: readonly Peer[]) {
    for (const { id, addr } of saved.slice(0, MAX_REMEMBERED)) {
      this.#addrs.set(id, addr);
      this.#lost.add(id);
    }
  }

  all(): Peer[] {
    return Array.from(this.#addrs, ([id, addr]) => ({ id, addr }));
  }

  lost(): Peer[] {
    return Array.from(this.#lost, (id) => ({ id, addr: this.#addrs.get(id) as string }));
  }

  /** Returns whether there is something new to save. */
  recordChanged(record: MemberRecord): boolean {
    const { id, addr, verdict } = record;
    if (verdict === 'forgotten') return this.#drop(id);
    if (!isLive(record)) {
      if (this.#addrs.has(id)) this.#lost.add(id);
      return false;
    }
    this.#lost.delete(id);
    if (this.#addrs.get(id) === addr) return false;
    if (!this.#addrs.has(id) && this.#addrs.size >= MAX_REMEMBERED) {
      const [longestLost] = this.#lost;
      if (longestLost === undefined) return false;
      this.#drop(longestLost);
    }
    this.#addrs.set(id, addr);
    return true;
  }

  #drop(id: string): boolean {
    this.#lost.delete(id);
    return this.#addrs.delete(id);
  }
}
