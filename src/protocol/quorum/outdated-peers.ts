import { listed, quote } from '../core/text.js';
import type { QuorumContext } from './io.js';

/** Such a member speaks to each of its neighbours well within this. */
const MEMORY_MS = 30_000;
const MAX_REMEMBERED = 64;

/** Members on version 0.1.0, whose quorum messages cannot be read. To each other, the two versions are a partition. */
export class OutdatedPeers {
  readonly #heardAtMs = new Map<string, number>();

  constructor(private readonly context: QuorumContext) {}

  get problem(): string | undefined {
    const { runtime, view } = this.context;
    for (const [id, atMs] of this.#heardAtMs) if (runtime.nowMs - atMs > MEMORY_MS) this.#heardAtMs.delete(id);
    const ids = [...this.#heardAtMs.keys()].filter((id) => view.statusOf(id) !== 'DEAD').sort();
    if (ids.length === 0) return undefined;
    return `Version 0.1.0 still runs on ${listed(ids.map(quote))}. Only the version that has most of the voters grants leases, and only to its own members. Finish the upgrade.`;
  }

  heard(id: string): void {
    if (this.#heardAtMs.has(id) || this.#heardAtMs.size < MAX_REMEMBERED)
      this.#heardAtMs.set(id, this.context.runtime.nowMs);
  }

  upgraded(id: string): void {
    this.#heardAtMs.delete(id);
  }
}
