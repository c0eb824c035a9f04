import { MAX_NAME_BYTES, SAFE_DATAGRAM_BYTES } from '../../core/limits.js';
import { type Route, streamTo } from '../../core/network.js';
import { byteLength } from '../../core/text.js';
import type { Timer } from '../../core/timers.js';
import type { Watches } from '../probing/watches.js';
import type { Context } from '../view/context.js';
import { compareRecords } from '../view/merge.js';
import type { Rumour, Updates } from '../view/messages.js';
import type { Reaper } from '../view/reaper.js';
import { type Cordon, hasCrashed, type MemberRecord } from '../view/record.js';
import { paginate, type WeighedPage } from './pages.js';

const BATCH_MS = 50;
/** A rumour and its refutation come in quick succession, and neither should wait for a batch. */
const BURST = 4;
const PACKETS_PER_BATCH = 4;
/** The cipher's overhead, the envelope's field tags and the recipient's id. */
const HEADER_BYTES = 64 + MAX_NAME_BYTES;

interface Recipient {
  readonly route: Route;
  readonly target: { readonly id: string };
}

/** Floods each change along the rings: at once while changes are few, in batches under a packet budget when not. */
export class BroadcastQueue {
  readonly #pageBytes: number;
  /** Ids only, so that a record that changes again is sent once, and the queue never outgrows the table. */
  readonly #records = new Set<string>();
  readonly #cordons = new Set<string>();
  /** Members of which this node says nothing to others, as updates or in a view, until they refute or are enqueued. */
  readonly withheld = new Set<string>();
  #spentUntilMs = -Infinity;
  #timer: Timer | undefined;
  #isDue = false;

  constructor(
    private readonly context: Context,
    private readonly watches: Watches,
    private readonly reaper: Reaper,
  ) {
    const { cluster, id } = context.runtime.self;
    this.#pageBytes = SAFE_DATAGRAM_BYTES - HEADER_BYTES - byteLength(cluster) - byteLength(id);
  }

  withhold(id: string): void {
    this.withheld.add(id);
    this.#records.delete(id);
  }

  recordChanged(id: string, before: MemberRecord | undefined, after: MemberRecord | undefined): void {
    if (!after || after.incarnation !== before?.incarnation || hasCrashed(after)) this.withheld.delete(id);
  }

  /** Merges a record and, if it was new here, passes it on. */
  spread(record: MemberRecord): boolean {
    const { table } = this.context;
    const before = table.get(record.id);
    if (!table.merge(record)) return false;
    if (this.withheld.has(record.id)) return true;
    // One more report on a member that is DEAD already is not worth a flood.
    if (before?.status === 'DEAD' && compareRecords(before, record) === 0) return true;
    this.#records.add(record.id);
    this.#isDue ||= !canWait(before, record);
    return true;
  }

  spreadCordon(cordon: Cordon): void {
    if (!this.context.table.mergeCordon(cordon)) return;
    this.#cordons.add(cordon.id);
    this.#isDue = true;
  }

  enqueue(id: string): void {
    this.withheld.delete(id);
    this.#records.add(id);
    this.#isDue = true;
  }

  /** Sends one record straight to one node. */
  tell(route: Route, to: string, record: MemberRecord): void {
    for (const page of paginate([this.reaper.rumourOf(record)], [], this.#pageBytes))
      this.#send([{ route, target: { id: to } }], page);
  }

  discard(): void {
    this.#records.clear();
  }

  flush(): void {
    const { runtime } = this.context;
    if (this.#isEmpty) return;
    if (this.#isDue && this.#spentUntilMs - runtime.nowMs < BURST * BATCH_MS) this.#sendBatch();
    if (this.#isEmpty) return;
    // Every step ends with a flush, so waking is enough.
    this.#timer ??= runtime.afterAbout(BATCH_MS, () => {
      this.#timer = undefined;
      this.#isDue = !this.#isEmpty;
    });
  }

  get #isEmpty(): boolean {
    return this.#records.size + this.#cordons.size === 0;
  }

  #sendBatch(): void {
    const { runtime } = this.context;
    const watches = this.watches.all();
    let packets = 0;
    this.#isDue = false;
    this.#spentUntilMs = Math.max(this.#spentUntilMs, runtime.nowMs) + BATCH_MS;
    for (const page of paginate(this.#queuedRumours(), this.#queuedCordons(), this.#pageBytes)) {
      for (const { record } of page.view) this.#records.delete(record.id);
      for (const { id } of page.cordons) this.#cordons.delete(id);
      if (page.bytes > 0) this.#send(watches, page);
      if (++packets === PACKETS_PER_BATCH) break;
    }
  }

  *#queuedRumours(): Generator<Rumour> {
    for (const id of this.#records) {
      const record = this.context.table.get(id);
      if (record) yield this.reaper.rumourOf(record);
      else this.#records.delete(id);
    }
  }

  *#queuedCordons(): Generator<Cordon> {
    for (const id of this.#cordons) {
      const cordon = this.context.table.cordon(id);
      if (cordon) yield cordon;
      else this.#cordons.delete(id);
    }
  }

  #send(recipients: readonly Recipient[], { view, cordons, bytes }: WeighedPage): void {
    const updates: Updates = { type: 'updates', view, cordons };
    for (const { route, target } of recipients) {
      const isTooLarge = route.via === 'datagram' && bytes > this.#pageBytes;
      this.context.runtime.send(isTooLarge ? streamTo(route.addr) : route, target.id, updates);
    }
  }
}

/**
 * Each flood costs every node five packets, and a failure brings five reports. So a further report waits for the next
 * batch, and so does a refusal, which the watchers' verdict usually overtakes.
 */
function canWait(before: MemberRecord | undefined, record: MemberRecord): boolean {
  const { status, incarnation } = record;
  if (status !== 'SUSPECT') return false;
  return hasCrashed(record) || (before?.status === status && before.incarnation === incarnation);
}
