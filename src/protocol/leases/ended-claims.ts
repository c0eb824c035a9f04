import type { ClaimId } from './operations.js';

/** At least so many are remembered, and at most twice as many. */
const REMEMBERED = 10_000;

/**
 * The claims that were released last. A copy of an `acquire` that took a slower way can arrive after its release, and
 * would be granted a lease that nobody holds, for a whole ttl.
 */
export class EndedClaims {
  #recent = new Set<string>();
  #older = new Set<string>();

  add(holder: string, id: ClaimId): void {
    if (this.#recent.size >= REMEMBERED) [this.#older, this.#recent] = [this.#recent, new Set()];
    this.#recent.add(keyOf(holder, id));
  }

  has(holder: string, id: ClaimId): boolean {
    const key = keyOf(holder, id);
    return this.#recent.has(key) || this.#older.has(key);
  }
}

const keyOf = (holder: string, { name, claim }: ClaimId): string => `${holder}\n${claim}\n${name}`;
