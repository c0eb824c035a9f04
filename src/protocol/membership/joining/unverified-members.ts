import { MAX_MEMBERS } from '../../core/limits.js';
import type { Route } from '../../core/network.js';
import type { BroadcastQueue } from '../gossip/broadcast-queue.js';
import type { LocalHealth } from '../probing/local-health.js';
import type { Prober } from '../probing/prober.js';
import type { Context } from '../view/context.js';
import { compareRecords } from '../view/merge.js';
import type { Reaper } from '../view/reaper.js';
import { isLive, type MemberRecord, suspected } from '../view/record.js';

const MAX_OPEN_PROBES = 32;

interface Introduction {
  readonly record: MemberRecord;
  readonly route: Route;
  readonly by: string;
}

export interface UnverifiedComponents {
  readonly prober: Prober;
  readonly broadcasts: BroadcastQueue;
  readonly reaper: Reaper;
  readonly health: LocalHealth;
}

/**
 * Word that a member is alive may be old: a stale table brings one that was reaped, and a slow link a refutation by
 * one that is DEAD. Such a member is admitted once it answers a probe.
 */
export class UnverifiedMembers {
  readonly #waiting: string[] = [];
  /** Those that wait, and those being probed. */
  readonly #introductions = new Map<string, Introduction>();

  constructor(
    private readonly context: Context,
    private readonly components: UnverifiedComponents,
  ) {}

  verify(record: MemberRecord, route: Route, by: string): void {
    const earlier = this.#introductions.get(record.id)?.record;
    if (earlier ? compareRecords(record, earlier) <= 0 : this.#introductions.size >= MAX_MEMBERS) return;
    this.#introductions.set(record.id, { record, route, by });
    if (!earlier) this.#waiting.push(record.id);
  }

  /** In random order, so that nodes with the same list share the work, by broadcast. */
  probeWaiting(): void {
    const { runtime, table } = this.context;
    while (this.#waiting.length > 0 && this.#introductions.size - this.#waiting.length < MAX_OPEN_PROBES) {
      const [id] = this.#waiting.splice(Math.floor(runtime.random() * this.#waiting.length), 1) as [string];
      if (isLive(table.get(id))) this.#introductions.delete(id);
      else this.#probe((this.#introductions.get(id) as Introduction).record);
    }
  }

  #probe(target: MemberRecord): void {
    const { runtime, table } = this.context;
    const { prober, broadcasts, reaper, health } = this.components;
    const startMs = runtime.nowMs;
    const take = (): Introduction => {
      const introduction = this.#introductions.get(target.id) as Introduction;
      this.#introductions.delete(target.id);
      return introduction;
    };
    const probe = prober.probe(target, {
      answered: () => {
        const { record } = take();
        if (table.get(record.id) || reaper.makeRoom()) broadcasts.spread(record);
      },
      unanswered: () => {
        const { record, route, by } = take();
        probe.cancel();
        if (record.boot !== target.boot || record.addr !== target.addr) return this.verify(record, route, by);
        // Nobody else watches a member that is gone: without this it would stay in that table for ever.
        const isGone = !isLive(table.get(record.id)) && by !== record.id && !health.isInDoubtSince(startMs);
        if (isGone) broadcasts.tell(route, by, suspected(record));
      },
    });
  }
}
