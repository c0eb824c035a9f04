import type { Prober } from '../membership/probing/prober.js';
import type { Watches } from '../membership/probing/watches.js';
import type { Context } from '../membership/view/context.js';
import { describeFigures } from '../membership/view/listing.js';
import { LinkChecks } from './link-checks.js';
import type { Facts, Link, Question, Statement } from './messages.js';

export const STALL_MEMORY_MS = 300_000;
const UNKNOWN_KEY_MEMORY_MS = 30_000;
const MAX_STALLS = 32;

/** Answers questions about what this node is and sees. */
export class QueryHandler {
  readonly #linkChecks: LinkChecks;
  #stalls: { readonly atMs: number; readonly lateMs: number }[] = [];
  #unknownKey = { addr: '', atMs: -Infinity };

  constructor(
    private readonly context: Context,
    prober: Prober,
    private readonly watches: Watches,
    public facts: Facts,
  ) {
    this.#linkChecks = new LinkChecks(context, prober);
  }

  stalled(lateMs: number): void {
    this.#stalls = [...this.#stalls.slice(1 - MAX_STALLS), { atMs: this.context.runtime.nowMs, lateMs }];
  }

  droppedUnauthenticated(addr: string): void {
    this.#unknownKey = { addr, atMs: this.context.runtime.nowMs };
  }

  answer(question: Question, state: (statement: Statement) => void): void {
    const { runtime, table, contacts } = this.context;
    if (question.type === 'keys') {
      state({ type: 'keys', fingerprints: this.facts.fingerprints });
    } else if (question.type === 'observation') {
      const isWatched = this.watches.get(question.about) !== undefined;
      const { id, ...figures } = describeFigures(this.context, question.about, isWatched);
      const heardAtMs = contacts.get(id)?.lastHeardMs;
      const lastHeardMs = heardAtMs === undefined ? null : Math.round(runtime.nowMs - heardAtMs);
      state({ type: 'observation', status: table.visible(id)?.status ?? 'unknown', lastHeardMs, ...figures });
    } else {
      this.#linkChecks.begin(question.targets, (links) => state(this.#checkup(links)));
    }
  }

  #checkup(links: Link[]): Statement {
    const { nowMs } = this.context.runtime;
    const stallsMs = this.#stalls
      .filter(({ atMs }) => nowMs - atMs < STALL_MEMORY_MS)
      .map(({ lateMs }) => Math.round(lateMs));
    const unknownKeyAddr = nowMs - this.#unknownKey.atMs < UNKNOWN_KEY_MEMORY_MS ? this.#unknownKey.addr : '';
    return { type: 'checkup', ...this.facts, links, stallsMs, unknownKeyAddr };
  }
}
