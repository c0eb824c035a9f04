import type { MemberChange } from '../protocol/membership/view/status.js';
import type { LeaderChange } from '../protocol/quorum/known-leader.js';
import type { Roster } from '../protocol/roster/operations.js';
import type { NodeEvent } from './events.js';

/** What a node's events have added up to. Every later change follows it as an event. */
export interface Snapshot {
  readonly event: 'snapshot';
  readonly joined: boolean;
  /** The latest event of each member. */
  readonly members: readonly MemberChange[];
  /** The latest event, if there has been one. */
  readonly leader: LeaderChange | null;
  readonly roster: Roster;
}

/** Adds up a node's events. */
export class Mirror {
  readonly members = new Map<string, MemberChange>();
  readonly roster = new Set<string>();
  hasJoined = false;
  leader: LeaderChange | null = null;
  #epoch = 0;

  get snapshot(): Snapshot {
    const roster = { epoch: this.#epoch, members: [...this.roster].sort().map((id) => ({ id })) };
    return {
      event: 'snapshot',
      joined: this.hasJoined,
      members: [...this.members.values()],
      leader: this.leader,
      roster,
    };
  }

  apply(event: NodeEvent): void {
    if (event.event === 'member') this.members.set(event.id, event);
    else if (event.event === 'reaped') this.members.delete(event.id);
    else if (event.event === 'joined') this.hasJoined = true;
    else if (event.event === 'leader') this.leader = event;
    else if (event.event === 'roster') {
      // A quorum that has restarted admits everyone anew.
      if (event.admitted.length === event.size) this.roster.clear();
      for (const id of event.admitted) this.roster.add(id);
      for (const id of event.evicted) this.roster.delete(id);
      this.#epoch = event.epoch;
    }
  }
}
