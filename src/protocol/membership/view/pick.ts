import { hashText, mix } from '../../core/hash.js';
import { hasTags, type Tags } from '../../core/limits.js';
import { compareText } from '../../core/text.js';
import type { Member } from './listing.js';

export type Owner = Pick<Member, 'id' | 'addr' | 'status' | 'incarnation' | 'ready' | 'cordoned' | 'tags'>;

interface Candidate {
  readonly owner: Owner;
  /** Two, because among 10,000 ids one 32-bit hash would now and then be shared. */
  readonly hashes: readonly [number, number];
}

/** Rendezvous hashing: each member scores each key on its own, so when one drops out only its keys move. */
export class Picker {
  readonly #candidates = new Map<string, Candidate>();

  update({ id, addr, status, incarnation, ready, cordoned, tags }: Owner): void {
    const owner = Object.freeze({ id, addr, status, incarnation, ready, cordoned, tags: Object.freeze({ ...tags }) });
    if (status === 'DEAD' || cordoned || !ready) this.#candidates.delete(id);
    else this.#candidates.set(id, { owner, hashes: [hashText(id), hashText(`#${id}`)] });
  }

  remove(id: string): void {
    this.#candidates.delete(id);
  }

  clear(): void {
    this.#candidates.clear();
  }

  pick(key: string, count: number, tags: Tags): Owner[] {
    const keyHash = hashText(key);
    let best: { score: number; owner: Owner }[] = [];
    let floor = -Infinity;
    const keepBest = (): void => {
      best = best.sort((a, b) => b.score - a.score || compareText(a.owner.id, b.owner.id)).slice(0, count);
      floor = best[count - 1]?.score ?? floor;
    };
    for (const { owner, hashes } of this.#candidates.values()) {
      const score = mix(mix(hashes[0], keyHash), hashes[1]);
      if (score < floor || !hasTags(owner.tags, tags)) continue;
      if (best.push({ score, owner }) > 2 * count) keepBest();
    }
    keepBest();
    return best.map(({ owner }) => owner);
  }
}
