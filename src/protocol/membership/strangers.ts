import { MAX_MEMBERS } from '../limits.js';
import type { Route } from '../network.js';
import type { Context } from './context.js';
import type { Graveyard } from './graveyard.js';
import type { LocalHealth } from './local-health.js';
import { compareRecords } from './merge.js';
import type { Prober } from './prober.js';
import { isLive, type MemberRecord, suspected } from './record.js';
import type { Relay } from './relay.js';

const MAX_OPEN_PROBES = 32;

interface Introduction {
  readonly record: MemberRecord;
  readonly route: Route;
  readonly by: string;
}

export interface StrangersParts {
  readonly prober: Prober;
  readonly relay: Relay;
  readonly graveyard: Graveyard;
  readonly health: LocalHealth;
}

/**
 * Word that a member is alive may be old: a stale table brings one that was reaped, and a slow link the last words of
 * one that is DEAD. Such a member is admitted once it answers a probe.
 */
export class Strangers {
  readonly #context: Context;
  readonly #parts: StrangersParts;
  readonly #waiting: string[] = [];
  /** Those that wait, and those being probed. */
  readonly #introductions = new Map<string, Introduction>();

  constructor(context: Context, parts: StrangersParts) {
    this.#context = context;
    this.#parts = parts;
  }

  vet(record: MemberRecord, route: Route, by: string): void {
    const earlier = this.#introductions.get(record.id)?.record;
    if (earlier ? compareRecords(record, earlier) <= 0 : this.#introductions.size >= MAX_MEMBERS) return;
    this.#introductions.set(record.id, { record, route, by });
    if (!earlier) this.#waiting.push(record.id);
  }

  /** In random order, so that nodes with the same list share the work through the relay. */
  probeWaiting(): void {
    const { runtime, table } = this.#context;
    while (this.#waiting.length > 0 && this.#introductions.size - this.#waiting.length < MAX_OPEN_PROBES) {
      const [id] = this.#waiting.splice(Math.floor(runtime.random() * this.#waiting.length), 1) as [string];
      if (isLive(table.get(id))) this.#introductions.delete(id);
      else this.#probe((this.#introductions.get(id) as Introduction).record);
    }
  }

  #probe(target: MemberRecord): void {
    const { runtime, table } = this.#context;
    const { prober, relay, graveyard, health } = this.#parts;
    const startMs = runtime.nowMs;
    const take = (): Introduction => {
      const introduction = this.#introductions.get(target.id) as Introduction;
      this.#introductions.delete(target.id);
      return introduction;
    };
    const probe = prober.probe(target, {
      answered: () => {
        const { record } = take();
        if (table.get(record.id) || graveyard.makeRoom()) relay.spread(record);
      },
      unanswered: () => {
        const { record, route, by } = take();
        probe.cancel();
        if (record.boot !== target.boot || record.addr !== target.addr) return this.vet(record, route, by);
        // Nobody else watches a ghost: without this it would stay in that table for ever.
        const isGhost = !isLive(table.get(record.id)) && by !== record.id && !health.isInDoubtSince(startMs);
        if (isGhost) relay.tell(route, by, suspected(record));
      },
    });
  }
}
