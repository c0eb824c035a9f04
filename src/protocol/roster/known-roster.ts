import { compareText } from '../core/text.js';
import type { Roster } from './operations.js';

/** The roster has a new epoch. */
export interface RosterChange {
  readonly event: 'roster';
  readonly epoch: number;
  readonly size: number;
  readonly admitted: readonly string[];
  readonly evicted: readonly string[];
}

/** The latest committed roster that this node has heard of. */
export class KnownRoster {
  epoch = 0;
  /** Sorted. */
  ids: readonly string[] = [];
  members: ReadonlySet<string> = new Set();

  constructor(private readonly emit: (event: RosterChange) => void) {}

  describe(): Roster {
    return { epoch: this.epoch, members: this.ids.map((id) => ({ id })) };
  }

  /** The highest epoch wins. Returns whether this one did. */
  learn(epoch: number, ids: Iterable<string>): boolean {
    if (epoch <= this.epoch) return false;
    const before = this.members;
    this.epoch = epoch;
    this.ids = [...ids].sort(compareText);
    this.members = new Set(this.ids);
    const admitted = this.ids.filter((id) => !before.has(id));
    const evicted = [...before].filter((id) => !this.members.has(id));
    this.emit({ event: 'roster', epoch, size: this.ids.length, admitted, evicted });
    return true;
  }
}
