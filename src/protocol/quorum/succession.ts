import { outranks } from '../core/fencing.js';
import type { Lineage } from '../raft/stored.js';

/** A point in the history of a shared store. */
export interface Mark extends Lineage {
  readonly term: number;
  /** Drawn for each term, since a store that went back counts its terms again. */
  readonly termId: number;
  /** How many commands have been committed. */
  readonly index: number;
}

/** Whose tokens a node has been handing out. Those of two origins are comparable only by generation. */
export interface TokenSource {
  /** The back end's name, then whatever tells one bootstrap of it from another. */
  readonly origin: string;
  readonly generation: number;
  readonly mark?: Mark;
}

/** Why tokens from `next` could be lower than those that this node's users have seen, if they could. */
export function successionProblem(last: TokenSource | undefined, next: TokenSource): string | undefined {
  const isSame = next.origin === last?.origin && next.generation === last.generation;
  if (!last || isSame || outranks(next.generation, last.generation, 0)) return undefined;
  const was = `This node's tokens came from another quorum (${last.origin}, generation ${last.generation}), and this one's could be lower.`;
  return `${was} Stop every node, set "quorum.generation" to ${last.generation + 1} on all of them, and start them again.`;
}
