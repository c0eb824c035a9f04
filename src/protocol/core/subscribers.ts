import type { Origin, Term } from './term.js';

/** Subscribers ask again this often, so a notice that is lost only makes them late. */
export const POLL_MS = 2000;
const KEPT_MS = 3 * POLL_MS;
/** Past this, a newcomer learns of changes only when it asks. */
const MAX_SUBSCRIPTIONS = 100_000;

/** The members that have lately asked about each topic, and are to be told when it changes. */
export class Subscribers<Notice> {
  readonly #topics = new Map<string, Map<string, { readonly origin: Origin<Notice>; readonly atMs: number }>>();
  #size = 0;

  constructor(private readonly term: Term<never>) {}

  has(topic: string): boolean {
    return this.#topics.has(topic);
  }

  add(topic: string, origin: Origin<Notice>): void {
    const members = this.#topics.get(topic) ?? new Map();
    const isNew = !members.has(origin.from);
    if (isNew && this.#size >= MAX_SUBSCRIPTIONS) return;
    if (isNew && this.#size++ === 0) this.term.after(KEPT_MS, () => this.#sweep());
    this.#topics.set(topic, members.set(origin.from, { origin, atMs: this.term.nowMs }));
  }

  tell(topic: string, notice: Notice): void {
    for (const { origin } of this.#topics.get(topic)?.values() ?? []) origin.tell(notice);
  }

  #sweep(): void {
    for (const [topic, members] of this.#topics) {
      for (const [id, { atMs }] of members) if (this.term.nowMs - atMs >= KEPT_MS && members.delete(id)) this.#size--;
      if (members.size === 0) this.#topics.delete(topic);
    }
    if (this.#size > 0) this.term.after(KEPT_MS, () => this.#sweep());
  }
}
