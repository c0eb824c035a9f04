import type { Inbound, Route } from '../../core/network.js';
import type { Context } from '../view/context.js';
import { compareRecords } from '../view/merge.js';
import type { ViewPage } from '../view/messages.js';
import type { Reaper } from '../view/reaper.js';
import type { MemberRecord } from '../view/record.js';
import type { BroadcastQueue } from './broadcast-queue.js';
import { paginate, type WeighedPage } from './pages.js';

/** Small enough that reading one page never holds up a heartbeat. */
const PAGE_BYTES = 32 * 1024;
const PAGE_GAP_MS = 15;
const MAX_VIEWS_UNDER_WAY = 8;

/** Sends whole views over streams: a snapshot is taken at once, and goes out page by page. */
export class PushPull {
  readonly #sharedWith = new Map<string, Set<MemberRecord>>();
  #underWay = 0;

  constructor(
    private readonly context: Context,
    private readonly reaper: Reaper,
    private readonly broadcasts: BroadcastQueue,
    private readonly isAnnounced: () => boolean,
  ) {}

  begin(route: Route, to: string): void {
    this.#sendView('gossipRequest', route, to, new Set());
  }

  /** Called once the page has been merged. The response leaves out what the request has shown that the caller holds. */
  onRequest({ view, isLast }: ViewPage, { route, from }: Inbound): void {
    const shared = this.#sharedWith.get(from) ?? new Set();
    for (const { record } of view) {
      const held = this.context.table.get(record.id);
      if (held && compareRecords(held, record) === 0) shared.add(held);
    }
    // Callers may vanish halfway. Forgetting one only makes its response longer.
    if (this.#sharedWith.size >= MAX_VIEWS_UNDER_WAY) this.#sharedWith.clear();
    this.#sharedWith.set(from, shared);
    if (!isLast) return;
    this.#sharedWith.delete(from);
    this.#sendView('gossipResponse', route, from, shared);
  }

  #sendView(type: ViewPage['type'], route: Route, to: string, shared: ReadonlySet<MemberRecord>): void {
    const { runtime, table } = this.context;
    // The peer's next round asks again.
    if (this.#underWay >= MAX_VIEWS_UNDER_WAY) return;
    const records = table
      .records()
      .filter((record) => !shared.has(record) && !this.broadcasts.withheld.has(record.id))
      .filter(({ id }) => id !== runtime.self.id || this.isAnnounced());
    const rumours = records.map((record) => this.reaper.rumourOf(record));
    const pages = paginate(rumours, table.cordons(), PAGE_BYTES);
    const send = ({ view, cordons }: WeighedPage): void => {
      const next = pages.next();
      runtime.send(route, to, { type, view, cordons, isLast: next.done === true });
      if (next.done) this.#underWay--;
      else runtime.afterAbout(PAGE_GAP_MS, () => send(next.value));
    };
    this.#underWay++;
    send(pages.next().value);
  }
}
