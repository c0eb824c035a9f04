import { IDS_PER_CHANGE } from './ledger.js';
import type { Respond } from './messages.js';
import { type RosterEdit, RosterPolicy, requireEvictable } from './roster-policy.js';
import type { Tenure } from './tenure.js';

const REVIEW_INTERVAL_MS = 500;
/** Members that arrive together are admitted together. */
const GATHER_MS = 20;

/** Writes the roster's changes while this node leads. */
export class RosterDesk {
  readonly #tenure: Tenure;
  readonly #policy: RosterPolicy;
  #proposedEpoch: number;
  #isReviewDue = false;

  constructor(tenure: Tenure) {
    const { directory, settings } = tenure.context;
    this.#tenure = tenure;
    this.#policy = new RosterPolicy(directory, settings.evictAfterMs, tenure.nowMs);
    this.#proposedEpoch = tenure.ledger.epoch;
    this.#reviewForEver();
  }

  viewChanged(): void {
    if (this.#isReviewDue) return;
    this.#isReviewDue = true;
    this.#tenure.afterAbout(GATHER_MS, () => {
      this.#isReviewDue = false;
      this.#review();
    });
  }

  evict(id: string, isRetry: boolean, respond: Respond): void {
    const { ledger, context } = this.#tenure;
    if (!isRetry || ledger.roster.has(id)) requireEvictable(id, ledger.roster, context.directory);
    this.#remove(id, respond);
  }

  leave(id: string, respond: Respond): void {
    this.#policy.departed(id, this.#tenure.nowMs);
    this.#remove(id, respond);
  }

  #remove(id: string, respond: Respond): void {
    const done = (): void => respond({ type: 'done' });
    if (this.#tenure.ledger.roster.has(id) || this.#isChanging) this.#propose({ admit: [], evict: [id] }, done);
    else done();
  }

  get #isChanging(): boolean {
    return this.#proposedEpoch > this.#tenure.ledger.epoch;
  }

  #reviewForEver(): void {
    this.#tenure.afterAbout(REVIEW_INTERVAL_MS, () => this.#reviewForEver());
    this.#review();
  }

  #review(): void {
    const { ledger, nowMs } = this.#tenure;
    const edit = this.#isChanging ? undefined : this.#policy.nextEdit(ledger.roster, IDS_PER_CHANGE, nowMs);
    if (edit) this.#propose(edit, () => this.viewChanged());
  }

  #propose(edit: RosterEdit, onApplied: () => void): void {
    this.#tenure.propose({ type: 'roster', ...edit, epoch: ++this.#proposedEpoch }, onApplied);
  }
}
