import { ForgeError } from '../errors.js';
import { lessDrift } from './fencing.js';
import { type Embargo, longestTtlMs } from './ledger.js';
import type { Tenure } from './tenure.js';

const REVIEW_INTERVAL_MS = 200;

/**
 * Keeps the wait after a recovery long enough, and ends it when it has passed. Any one voter may be the survivor, with
 * any setting and a log that lags. So a longer ttl is first written down as the wait, and granted only once every voter
 * has stored that; and the wait is shortened only when no longer lease is left.
 */
export class TtlLimit {
  readonly #tenure: Tenure;
  readonly #embargoEndsAtMs: number;
  /** The ledger's wait was written at or before this index. */
  #writtenAt: number;

  constructor(tenure: Tenure) {
    const { maxLeaseTtlMs, maxClockDrift } = tenure.context.settings;
    const waitMs = Math.max(maxLeaseTtlMs, tenure.ledger.embargo.waitMs);
    this.#tenure = tenure;
    this.#embargoEndsAtMs = tenure.nowMs + waitMs / lessDrift(1, maxClockDrift);
    this.#writtenAt = tenure.replica.commit;
    this.#review();
  }

  require(ttlMs: number): void {
    const { maxTtlMs } = this.#tenure.ledger.embargo;
    if (maxTtlMs > 0 && ttlMs > maxTtlMs) throw new ForgeError('NO_QUORUM', ttlNotAgreed(maxTtlMs));
  }

  #review(): void {
    const tenure = this.#tenure;
    const { embargo } = tenure.ledger;
    const { maxLeaseTtlMs } = tenure.context.settings;
    if (!embargo.isOn && embargo.waitMs === maxLeaseTtlMs && embargo.maxTtlMs === maxLeaseTtlMs) return;
    const next = this.#next(embargo);
    if (!next) {
      tenure.afterAbout(REVIEW_INTERVAL_MS, () => this.#review());
      return;
    }
    tenure.propose({ ...embargo, ...next }, () => {
      this.#writtenAt = tenure.replica.commit;
      this.#review();
    });
  }

  #next({ isOn, waitMs, maxTtlMs }: Embargo): Partial<Embargo> | undefined {
    const { context, ledger, leadership, nowMs } = this.#tenure;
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
