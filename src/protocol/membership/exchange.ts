import type { Route } from '../network.js';
import type { Context } from './context.js';
import type { Graveyard } from './graveyard.js';
import { compareRecords } from './merge.js';
import type { ViewPage } from './messages.js';
import type { OwnRecord } from './own-record.js';
import { paginate, type WeighedPage } from './pages.js';
import type { MemberRecord } from './record.js';
import type { Relay } from './relay.js';

/** Small enough that reading one page never holds up a heartbeat. */
const PAGE_BYTES = 32 * 1024;
const PAGE_GAP_MS = 15;
const MAX_VIEWS_UNDER_WAY = 8;

/** Sends whole views over streams: a snapshot is taken at once, and goes out page by page. */
export class Exchange {
  readonly #context: Context;
  readonly #graveyard: Graveyard;
  readonly #ownRecord: OwnRecord;
  readonly #relay: Relay;
  readonly #sharedWith = new Map<string, Set<MemberRecord>>();
  #underWay = 0;

  constructor(context: Context, graveyard: Graveyard, ownRecord: OwnRecord, relay: Relay) {
    this.#relay = relay;
    this.#context = context;
    this.#graveyard = graveyard;
    this.#ownRecord = ownRecord;
  }

  begin(route: Route, to: string): void {
    this.#sendView('gossipRequest', route, to, new Set());
  }

  /** Called once the page has been merged. The response leaves out what the request has shown that the caller holds. */
  onRequest({ view, isLast }: ViewPage, route: Route, from: string): void {
    const shared = this.#sharedWith.get(from) ?? new Set();
    for (const { record } of view) {
      const held = this.#context.table.get(record.id);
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
    const { runtime, table } = this.#context;
    // The peer's next round asks again.
    if (this.#underWay >= MAX_VIEWS_UNDER_WAY) return;
    const records = table
      .records()
      .filter((record) => !shared.has(record) && !this.#relay.withheld.has(record.id))
      .filter(({ id }) => this.#ownRecord.isAnnounced || id !== runtime.self.id);
    const pages = paginate(
      records.map((record) => this.#graveyard.rumourOf(record)),
      table.cordons(),
      PAGE_BYTES,
    );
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
