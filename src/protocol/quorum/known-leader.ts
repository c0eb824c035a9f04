import type { QuorumEvent } from './io.js';

/** The leader that this node knows of, whichever back end elected it. */
export class KnownLeader {
  readonly #emit: (event: QuorumEvent) => void;
  #id: string | undefined;
  #term = 0;

  constructor(emit: (event: QuorumEvent) => void) {
    this.#emit = emit;
  }

  get id(): string | undefined {
    return this.#id;
  }

  get term(): number {
    return this.#term;
  }

  /** Returns whether that is a change. A new term without a leader is none. */
  learn(id: string | undefined, term: number): boolean {
    if (id === this.#id && (!id || term === this.#term)) return false;
    this.#id = id;
    this.#term = term;
    this.#emit({ event: 'leader', leader: id ?? null, term });
    return true;
  }
}
