// A leader that hands over has given up its lease for the rest of its term, so its deadlines are final. They are true
// for whoever serves next, and for nobody later. So they count only in the very next term, and only once.

import { chunksOf } from '../core/paging.js';
import type { Deadlines } from '../leases/open-leases.js';
import type { Handover } from './messages.js';

type TermOf = Pick<Handover, 'group' | 'term'>;

const DEADLINES_PER_MESSAGE = 2000;

export function handoversOf({ group, term }: TermOf, timeLeft: Handover['deadlines']): Handover[] {
  const pages = timeLeft.length > 0 ? chunksOf(timeLeft, DEADLINES_PER_MESSAGE) : [[]];
  return pages.map((deadlines) => ({ type: 'handover', group, term, deadlines }));
}

/** What the last leader has handed to this node. A page that is lost only gives its leases a whole ttl again. */
export class ReceivedHandover {
  #from: TermOf | undefined;
  #deadlines = new Map<number, number>();

  /** The time that it took to arrive only makes each deadline later. */
  receive({ group, term, deadlines }: Handover, own: TermOf, nowMs: number): void {
    if (group !== own.group || term !== own.term) return;
    if (group !== this.#from?.group || term !== this.#from.term) this.#deadlines = new Map();
    this.#from = { group, term };
    for (const [token, leftMs] of deadlines) this.#deadlines.set(token, nowMs + leftMs);
  }

  take({ group, term }: TermOf): Deadlines {
    const deadlines = group === this.#from?.group && term === this.#from.term + 1 ? this.#deadlines : new Map();
    this.#from = undefined;
    this.#deadlines = new Map();
    return deadlines;
  }
}
