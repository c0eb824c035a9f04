import { mix } from '../../core/hash.js';
import { compareText } from '../../core/text.js';
import type { MemberRecord } from './record.js';

/** A live member's place on the rings. */
export interface RingEntry {
  readonly idHash: number;
  readonly record: MemberRecord;
}

/** A mass failure must not hand every suspect to the few members left. */
const MAX_SUBJECTS_PER_WATCHER = 4;

/**
 * Who watches whom, after Rapid (Suresh et al., 2018). The live members stand on one hash ring for each watcher that a
 * member should have, and on each ring in turn a member's watcher is its first successor not already chosen.
 */
export class Rings {
  /** In no order. */
  readonly entries: RingEntry[] = [];
  /** Indexes into `entries`: an insertion moves numbers several times faster than it would move objects. */
  readonly #rings: number[][];

  constructor(watchers: number) {
    this.#rings = Array.from({ length: watchers }, () => []);
  }

  add(entry: RingEntry): void {
    const slot = this.entries.push(entry) - 1;
    for (const [index, ring] of this.#rings.entries()) ring.splice(this.#placeOf(entry, ring, index), 0, slot);
  }

  /** The last entry takes over its slot. */
  remove(entry: RingEntry): void {
    const slot = this.entries.indexOf(entry);
    const last = this.entries.at(-1) as RingEntry;
    for (const [index, ring] of this.#rings.entries()) {
      const place = this.#placeOf(entry, ring, index);
      ring[this.#placeOf(last, ring, index)] = slot;
      ring.splice(place, 1);
    }
    this.entries[slot] = last;
    this.entries.pop();
  }

  /** For a member that is not on the rings, those that would watch it. It stops once it has found `sought`. */
  watchersOf(subject: RingEntry, sought?: RingEntry): RingEntry[] {
    const watchers: RingEntry[] = [];
    for (const [index, ring] of this.#rings.entries()) {
      const place = this.#placeOf(subject, ring, index);
      for (let step = 0; step < ring.length; step++) {
        const successor = this.#at(ring, (place + step) % ring.length);
        if (successor === subject || !canWatch(successor.record) || watchers.includes(successor)) continue;
        watchers.push(successor);
        break;
      }
      if (sought && watchers.at(-1) === sought) break;
    }
    return watchers;
  }

  subjectsOf(watcher: RingEntry): RingEntry[] {
    const limit = MAX_SUBJECTS_PER_WATCHER * this.#rings.length;
    const candidates = new Set<RingEntry>();
    for (const [index, ring] of this.#rings.entries()) {
      const place = this.#placeOf(watcher, ring, index);
      // A member has chosen `index` watchers before this ring, so it passes over that many at most.
      for (let step = 1, passed = 0; step < ring.length && step <= limit && passed <= index; step++) {
        const predecessor = this.#at(ring, (place - step + ring.length) % ring.length);
        candidates.add(predecessor);
        if (canWatch(predecessor.record)) passed++;
      }
    }
    return [...candidates]
      .filter((candidate) => this.watchersOf(candidate, watcher).includes(watcher))
      .sort((a, b) => a.record.reports.length - b.record.reports.length)
      .slice(0, limit);
  }

  #at(ring: readonly number[], place: number): RingEntry {
    return this.entries[ring[place] as number] as RingEntry;
  }

  #placeOf(entry: RingEntry, ring: readonly number[], ringIndex: number): number {
    const position = mix(entry.idHash, ringIndex + 1);
    let low = 0;
    for (let high = ring.length; low < high; ) {
      const middle = (low + high) >>> 1;
      const other = this.#at(ring, middle);
      const order = mix(other.idHash, ringIndex + 1) - position || compareText(other.record.id, entry.record.id);
      if (order < 0) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}

/**
 * A reported suspect keeps its watchers but watches nobody. Hearsay stops no watcher: a healing
 * partition makes half the cluster suspect for a moment, and the rings must carry the refutations.
 */
export function canWatch(record: MemberRecord): boolean {
  return record.status === 'ALIVE' || record.reports.length === 0;
}
