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
 * Who watches whom, after Rapid (Suresh et al., 2018). The live members stand on one hash ring for each watcher that a member should have,
 * and on each ring in turn a member's watcher is its first successor not already chosen.
 */
export class Rings {
  readonly #entries: RingEntry[] = [];
  /** Pairs of a position and an index into the entries, by position. Moving numbers is far cheaper than moving objects. */
  #rings: Int32Array[];

  constructor(watchers: number) {
    this.#rings = Array.from({ length: watchers }, () => new Int32Array(16));
  }

  /** In no order. */
  get entries(): readonly RingEntry[] {
    return this.#entries;
  }

  add(entry: RingEntry): void {
    const size = this.#entries.length;
    if (2 * size === this.#rings[0]?.length) this.#rings = this.#rings.map(doubled);
    for (const [index, ring] of this.#rings.entries()) {
      const at = 2 * this.#placeOf(entry, index);
      ring.copyWithin(at + 2, at, 2 * size);
      ring[at] = positionOf(entry, index);
      ring[at + 1] = size;
    }
    this.#entries.push(entry);
  }

  /** The last entry takes over its slot. */
  remove(entry: RingEntry): void {
    const size = this.#entries.length;
    const last = this.#entries[size - 1] as RingEntry;
    const slot = this.#rings[0]?.[2 * this.#placeOf(entry, 0) + 1] as number;
    for (const [index, ring] of this.#rings.entries()) {
      const at = 2 * this.#placeOf(entry, index);
      ring[2 * this.#placeOf(last, index) + 1] = slot;
      ring.copyWithin(at, at + 2, 2 * size);
    }
    this.#entries[slot] = last;
    this.#entries.pop();
  }

  /** For a member that is not on the rings, those that would watch it. It stops once it has found `sought`. */
  watchersOf(subject: RingEntry, sought?: RingEntry): RingEntry[] {
    const watchers: RingEntry[] = [];
    for (let index = 0; index < this.#rings.length && !(sought && watchers.at(-1) === sought); index++) {
      const place = this.#placeOf(subject, index);
      for (let step = 0; step < this.#entries.length; step++) {
        const successor = this.#at(index, place + step);
        if (successor === subject || !canWatch(successor.record) || watchers.includes(successor)) continue;
        watchers.push(successor);
        break;
      }
    }
    return watchers;
  }

  subjectsOf(watcher: RingEntry): RingEntry[] {
    const limit = MAX_SUBJECTS_PER_WATCHER * this.#rings.length;
    const candidates = new Set<RingEntry>();
    for (let index = 0; index < this.#rings.length; index++) {
      const place = this.#placeOf(watcher, index);
      // A member has chosen `index` watchers before this ring, so it passes over that many at most.
      for (let step = 1, passed = 0; step < this.#entries.length && step <= limit && passed <= index; step++) {
        const predecessor = this.#at(index, place - step);
        candidates.add(predecessor);
        if (canWatch(predecessor.record)) passed++;
      }
    }
    return [...candidates]
      .filter((candidate) => this.watchersOf(candidate, watcher).includes(watcher))
      .sort((a, b) => a.record.reports.length - b.record.reports.length)
      .slice(0, limit);
  }

  #at(index: number, place: number): RingEntry {
    const { length } = this.#entries;
    return this.#entries[this.#rings[index]?.[2 * ((place + length) % length) + 1] as number] as RingEntry;
  }

  #placeOf(entry: RingEntry, index: number): number {
    const position = positionOf(entry, index);
    const ring = this.#rings[index] as Int32Array;
    let low = 0;
    for (let high = this.#entries.length; low < high; ) {
      const middle = (low + high) >>> 1;
      const gap = (ring[2 * middle] as number) - position;
      if ((gap || compareText(this.#at(index, middle).record.id, entry.record.id)) < 0) low = middle + 1;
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

const positionOf = ({ idHash }: RingEntry, ringIndex: number): number => mix(idHash, ringIndex + 1);

function doubled(ring: Int32Array): Int32Array {
  const larger = new Int32Array(2 * ring.length);
  larger.set(ring);
  return larger;
}
