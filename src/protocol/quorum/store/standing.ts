import { BLANK, type Lineage } from '../../raft/stored.js';
import { rosterProblems } from '../../roster/policy.js';
import type { QuorumComponents, Standing } from '../back-end.js';
import type { StoreContext } from '../io.js';
import type { Announcement, LogProgress } from '../messages.js';
import type { QuorumStatus } from '../operations.js';
import type { KnownHistory } from './known-history.js';
import type { StoreLeadership } from './leadership.js';

/** Where a node stands when its quorum is on a store. Unless it leads, it knows only what gossip has brought. */
export class StoreStanding implements Standing {
  readonly isVoter = false;
  leadership: StoreLeadership | undefined;

  constructor(
    private readonly context: StoreContext,
    private readonly components: QuorumComponents,
    private readonly history: KnownHistory,
  ) {}

  get lineage(): Lineage {
    return this.history.mark ?? { generation: this.context.settings.generation, group: BLANK };
  }

  get progress(): LogProgress | undefined {
    const { mark } = this.history;
    return mark && { termId: mark.termId, index: mark.index };
  }

  get term(): number {
    return this.history.mark?.term ?? 0;
  }

  get presumedLeader(): string | undefined {
    const { runtime, view } = this.context;
    if (this.leadership?.isServing) return runtime.self.id;
    const leader = this.#announcement?.leader;
    return leader && leader !== runtime.self.id && view.statusOf(leader) !== 'DEAD' ? leader : undefined;
  }

  /** Only on recent word from it. */
  get leader(): string | undefined {
    return this.components.contact.hasHeardFrom(this.lineage.group) ? this.presumedLeader : undefined;
  }

  /** A node that took over early does not name itself while the last leader still might. */
  get namedLeader(): string | undefined {
    return this.leadership && !this.leadership.isSole ? undefined : this.leader;
  }

  get relays(): readonly string[] {
    return this.presumedLeader ? this.context.view.alive() : [];
  }

  describe(electionProblem: string | undefined): QuorumStatus {
    const { settings, view } = this.context;
    const { announcements, calls } = this.components;
    const { store, embargoMs } = (this.presumedLeader && this.#announcement) || {};
    const problems = [
      store?.problem || electionProblem,
      announcements.conflict,
      calls.route.problem,
      ...rosterProblems(announcements.roster.members, view, settings.evictAfterMs),
      store?.isEmbargoed &&
        `In a new generation no lease is granted for ${embargoMs} ms. Wait for that. One begins when the store has been emptied or restored, or "quorum.generation" raised.`,
    ];
    return {
      role: this.leadership?.isSole ? 'leader' : 'member',
      term: this.term,
      leader: this.namedLeader ?? null,
      voters: [],
      quorate: this.leader !== undefined && !store?.problem,
      generation: this.lineage.generation,
      missing: view.missingAmong(announcements.roster.members),
      problems: problems.filter((problem) => typeof problem === 'string'),
    };
  }

  /** The latest, if it is of the latest term and this node can follow it. */
  get #announcement(): Announcement | undefined {
    const { latest } = this.components.announcements;
    const isCurrent = latest && latest.store?.termId === this.history.mark?.termId;
    return isCurrent && latest.generation >= this.context.settings.generation ? latest : undefined;
  }
}
