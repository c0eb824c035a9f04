import { IDS_PER_CHANGE } from '../quorum/features.js';
import type { Respond } from '../quorum/messages.js';
import type { Term } from '../quorum/term.js';
import { type RosterEdit, RosterPolicy, requireEvictable } from './policy.js';

const REVIEW_INTERVAL_MS = 500;
/** Members that arrive together are admitted together. */
const GATHER_MS = 20;

/** Writes the roster's changes while this node leads. */
export class RosterReconciler {
  readonly #term: Term;
  readonly #policy: RosterPolicy;
  #proposedEpoch: number;
  #isReviewDue = false;

  constructor(term: Term) {
    const { view, settings } = term.context;
    this.#term = term;
    this.#policy = new RosterPolicy(view, settings.evictAfterMs, term.nowMs);
    this.#proposedEpoch = term.ledger.epoch;
    this.#reviewForEver();
  }

  viewChanged(): void {
    if (this.#isReviewDue) return;
    this.#isReviewDue = true;
    this.#term.afterAbout(GATHER_MS, () => {
      this.#isReviewDue = false;
      this.#review();
    });
  }

  evict(id: string, isRetry: boolean, respond: Respond): void {
    const { ledger, context } = this.#term;
    if (!isRetry || ledger.roster.has(id)) requireEvictable(id, ledger.roster, context.view);
    this.#remove(id, respond);
  }

  leave(id: string, respond: Respond): void {
    this.#policy.departed(id, this.#term.nowMs);
    this.#remove(id, respond);
  }

  #remove(id: string, respond: Respond): void {
    const done = (): void => respond({ type: 'done' });
    if (this.#term.ledger.roster.has(id) || this.#isChanging) this.#propose({ admit: [], evict: [id] }, done);
    else done();
  }

  get #isChanging(): boolean {
    return this.#proposedEpoch > this.#term.ledger.epoch;
  }

  #reviewForEver(): void {
    this.#term.afterAbout(REVIEW_INTERVAL_MS, () => this.#reviewForEver());
    this.#review();
  }

  #review(): void {
    const { ledger, nowMs } = this.#term;
    const edit = this.#isChanging ? undefined : this.#policy.nextEdit(ledger.roster, IDS_PER_CHANGE, nowMs);
    if (edit) this.#propose(edit, () => this.viewChanged());
  }

  #propose(edit: RosterEdit, onApplied: () => void): void {
    this.#term.propose({ type: 'roster', ...edit, epoch: ++this.#proposedEpoch }, onApplied);
  }
}
