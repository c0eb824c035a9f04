import type { Deferred, Handlers } from '../core/operations.js';
import { type CallOrigin, coalesced, DONE, type Done, type Term } from '../core/term.js';
import type { ViewReplica } from '../membership/view/feed.js';
import type { ROSTER_OPERATIONS } from './operations.js';
import { type RosterEdit, RosterPolicy, requireEvictable } from './policy.js';
import { IDS_PER_CHANGE, type RosterCommand, type RosterTable } from './roster-table.js';

const REVIEW_INTERVAL_MS = 500;

/** Keeps the roster in step with the view, for one term. */
export class RosterReconciler {
  readonly handlers: Handlers<typeof ROSTER_OPERATIONS, 'leader', CallOrigin> = {
    evict: ({ id }, { isRetry }) => {
      if (!isRetry || this.table.members.has(id)) requireEvictable(id, this.table.members, this.view);
      return this.#remove(id);
    },
    leaveRoster: (_, { from }) => {
      this.#policy.departed(from, this.term.nowMs);
      return this.#remove(from);
    },
  };
  /** Members that arrive together are admitted together. */
  readonly viewChanged: () => void;
  readonly #policy: RosterPolicy;
  #proposedEpoch: number;

  constructor(
    private readonly term: Term<RosterCommand>,
    private readonly table: RosterTable,
    private readonly view: ViewReplica,
    evictAfterMs: number,
  ) {
    this.#policy = new RosterPolicy(view, evictAfterMs, term.nowMs);
    this.#proposedEpoch = table.epoch;
    this.viewChanged = coalesced(term, () => this.#review());
    term.after(0, () => this.#reviewForEver());
  }

  #remove(id: string): Done | Deferred<Done> {
    if (!this.table.members.has(id) && !this.#isChanging) return DONE;
    return (reply) => this.#propose({ admit: [], evict: [id] }, () => reply({ value: DONE }));
  }

  get #isChanging(): boolean {
    return this.#proposedEpoch > this.table.epoch;
  }

  #reviewForEver(): void {
    this.term.afterAbout(REVIEW_INTERVAL_MS, () => this.#reviewForEver());
    this.#review();
  }

  #review(): void {
    const edit = !this.#isChanging && this.#policy.nextEdit(this.table.members, IDS_PER_CHANGE, this.term.nowMs);
    if (edit) this.#propose(edit, () => this.viewChanged());
  }

  #propose(edit: RosterEdit, onApplied: () => void): void {
    this.term.propose({ type: 'roster', ...edit, epoch: this.#proposedEpoch + 1 }, onApplied);
    this.#proposedEpoch++;
  }
}
