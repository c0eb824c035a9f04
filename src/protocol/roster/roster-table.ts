import { chunksOf } from '../core/paging.js';

export interface RosterCommand {
  readonly type: 'roster';
  readonly admit: readonly string[];
  readonly evict: readonly string[];
  readonly epoch: number;
}

/** The feature level at which each kind of command came. */
export const ROSTER_COMMANDS: Record<RosterCommand['type'], number> = { roster: 0 };

/** Keeps a roster command, and a page of the roster, well inside a frame. */
export const IDS_PER_CHANGE = 250;

/** Who belongs, by the log. */
export class RosterTable {
  readonly members = new Set<string>();
  epoch = 0;

  apply({ admit, evict, epoch }: RosterCommand): void {
    for (const id of admit) this.members.add(id);
    for (const id of evict) this.members.delete(id);
    this.epoch = epoch;
  }

  snapshot(): RosterCommand[] {
    return admissions([...this.members], this.epoch);
  }
}

export function admissions(ids: readonly string[], epoch: number): RosterCommand[] {
  // An empty roster has an epoch too.
  const pages = ids.length > 0 ? chunksOf(ids, IDS_PER_CHANGE) : [[]];
  return pages.map((admit) => ({ type: 'roster', admit, evict: [], epoch }));
}
