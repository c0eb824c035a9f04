import { ForgeError } from '../core/errors.js';
import { lessDrift } from '../core/fencing.js';
import { type Embargo, longestTtlMs } from '../quorum/features.js';
import type { Term } from '../quorum/term.js';

const REVIEW_INTERVAL_MS = 200;

/**
 * Keeps the wait after a recovery long enough, and ends it when it has passed. Any one voter may be the survivor, with
 * any setting and a log that lags. So a longer ttl is first written down as the wait, and granted only once every voter
 * has stored that; and the wait is shortened only when no longer lease is left.
 */
export class TtlLimit {
  readonly #term: Term;
  readonly #embargoEndsAtMs: number;
  /** The ledger's wait was written at or before this index. */
  #writtenAt: number;

  constructor(term: Term) {
    const { maxLeaseTtlMs, maxClockDrift } = term.context.settings;
    const waitMs = Math.max(maxLeaseTtlMs, term.ledger.embargo.waitMs);
    this.#term = term;
    this.#embargoEndsAtMs = term.nowMs + waitMs / lessDrift(1, maxClockDrift);
    this.#writtenAt = term.replica.commit;
    this.#review();
  }

  require(ttlMs: number): void {
    const { maxTtlMs } = this.#term.ledger.embargo;
    if (maxTtlMs > 0 && ttlMs > maxTtlMs) throw new ForgeError('NO_QUORUM', ttlNotAgreed(maxTtlMs));
  }

  #review(): void {
    const term = this.#term;
    const { embargo } = term.ledger;
    const { maxLeaseTtlMs } = term.context.settings;
    if (!embargo.isOn && embargo.waitMs === maxLeaseTtlMs && embargo.maxTtlMs === maxLeaseTtlMs) return;
    const next = this.#next(embargo);
    if (!next) {
      term.afterAbout(REVIEW_INTERVAL_MS, () => this.#review());
      return;
    }
    term.propose({ ...embargo, ...next }, () => {
      this.#writtenAt = term.replica.commit;
      this.#review();
    });
  }

  #next({ isOn, waitMs, maxTtlMs }: Embargo): Partial<Embargo> | undefined {
    const { context, ledger, leadership, nowMs } = this.#term;
    if (isOn) return nowMs >= this.#embargoEndsAtMs ? { isOn: false } : undefined;
    const wantedMs = Math.max(context.settings.maxLeaseTtlMs, longestTtlMs(ledger.leases.values()));
    if (wantedMs !== waitMs) return { waitMs: wantedMs, maxTtlMs: Math.min(maxTtlMs, wantedMs) };
    const isKnownToAll = leadership.followers.every(({ match }) => match >= this.#writtenAt);
    return maxTtlMs < waitMs && isKnownToAll ? { maxTtlMs: waitMs } : undefined;
  }
}

export function ttlNotAgreed(maxTtlMs: number): string {
  return `No ttl over ${maxTtlMs} ms is granted until every voter has heard of the higher "quorum.maxLeaseTtlMs". Bring back the voters that are down, or remove them.`;
}
