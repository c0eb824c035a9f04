// After a recovery the survivor may have missed grants, so nothing is granted until the longest of them has run out.
// Any one voter may be the survivor, with any setting and a log that lags. So a longer ttl is first written down as the
// wait, and granted only once every voter has stored that. The wait is shortened only when no longer lease is left.

import { ForgeError } from '../core/errors.js';
import { lessDrift } from '../core/fencing.js';
import type { Term } from '../core/term.js';
import { type Embargo, type LeaseTable, longestTtlMs } from './lease-table.js';
import type { LeaseLimits } from './settings.js';

const REVIEW_INTERVAL_MS = 200;

/** Keeps the embargo long enough, and ends it when it has passed. */
export class EmbargoManager {
  readonly #embargoEndsAtMs: number;
  /** The table's wait was written at or before this index. */
  #writtenAt: number;

  constructor(
    private readonly term: Term<Embargo>,
    private readonly table: LeaseTable,
    private readonly limits: LeaseLimits,
    private readonly onChange: () => void,
  ) {
    const waitMs = Math.max(limits.maxLeaseTtlMs, table.embargo.waitMs);
    this.#embargoEndsAtMs = term.soleSinceMs + waitMs / lessDrift(1, limits.maxClockDrift);
    this.#writtenAt = term.commitIndex;
    term.after(0, () => this.#review());
  }

  require(ttlMs: number): void {
    const { maxTtlMs } = this.table.embargo;
    if (maxTtlMs > 0 && ttlMs > maxTtlMs) throw new ForgeError('NO_QUORUM', ttlNotAgreed(maxTtlMs));
  }

  #review(): void {
    const term = this.term;
    const { embargo } = this.table;
    const { maxLeaseTtlMs } = this.limits;
    if (!embargo.isOn && embargo.waitMs === maxLeaseTtlMs && embargo.maxTtlMs === maxLeaseTtlMs) return;
    const next = this.#next(embargo);
    if (!next) {
      term.afterAbout(REVIEW_INTERVAL_MS, () => this.#review());
      return;
    }
    term.propose({ ...embargo, ...next }, () => {
      this.#writtenAt = term.commitIndex;
      this.onChange();
      this.#review();
    });
  }

  #next({ isOn, waitMs, maxTtlMs }: Embargo): Partial<Embargo> | undefined {
    if (isOn) return this.term.nowMs >= this.#embargoEndsAtMs ? { isOn: false } : undefined;
    const wantedMs = Math.max(this.limits.maxLeaseTtlMs, longestTtlMs(this.table.grants.values()));
    if (wantedMs !== waitMs) return { waitMs: wantedMs, maxTtlMs: Math.min(maxTtlMs, wantedMs) };
    return maxTtlMs < waitMs && this.term.isStoredByAll(this.#writtenAt) ? { maxTtlMs: waitMs } : undefined;
  }
}

export function ttlNotAgreed(maxTtlMs: number): string {
  return `No ttl over ${maxTtlMs} ms is granted until every voter has heard of the higher "quorum.maxLeaseTtlMs". Bring back the voters that are down, or remove them.`;
}
