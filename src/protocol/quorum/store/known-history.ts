import type { LogProgress } from '../messages.js';
import type { Mark } from '../succession.js';
import type { Head } from './head.js';

type TermOfStore = Mark & Pick<Head, 'since'>;

/** How far this node knows the store's log to have come. By this it notices a store that was emptied or restored. */
export class KnownHistory {
  constructor(public mark: Mark | undefined) {}

  /** Whether that lacks something that was once committed. */
  isLostFrom(found: TermOfStore | undefined): boolean {
    const { mark } = this;
    if (!mark || !found) return mark !== undefined;
    if (found.generation !== mark.generation) return found.generation < mark.generation;
    if (found.termId === mark.termId) return found.index < mark.index;
    return found.group !== mark.group || found.term <= mark.term || found.since < mark.index;
  }

  /** Does nothing with what is older, or has lost something. */
  learn(found: TermOfStore): void {
    const { generation, group, term, termId, index } = found;
    if (!this.isLostFrom(found)) this.mark = { generation, group, term, termId, index };
  }

  /** Returns false if that is from another term than the one that was checked last. */
  advance({ termId, index }: LogProgress): boolean {
    if (termId !== this.mark?.termId) return false;
    if (index > this.mark.index) this.mark = { ...this.mark, index };
    return true;
  }
}
