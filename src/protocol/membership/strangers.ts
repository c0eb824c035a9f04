import { MAX_MEMBERS } from '../limits.js';
import type { Route } from '../network.js';
import type { Context } from './context.js';
import type { Graveyard } from './graveyard.js';
import type { Prober } from './prober.js';
import { type MemberRecord, suspected } from './record.js';
import type { Relay } from './relay.js';

const MAX_OPEN_PROBES = 32;

interface Introduction {
  readonly record: MemberRecord;
  readonly route: Route;
  readonly by: string;
}

/** An unknown member in a whole view may be a ghost from a stale table. It is admitted once it answers a probe. */
export class Strangers {
  readonly #context: Context;
  readonly #prober: Prober;
  readonly #relay: Relay;
  readonly #graveyard: Graveyard;
  readonly #waiting: Introduction[] = [];
  readonly #ids = new Set<string>();

  constructor(context: Context, prober: Prober, relay: Relay, graveyard: Graveyard) {
    this.#context = context;
    this.#prober = prober;
    this.#relay = relay;
    this.#graveyard = graveyard;
  }

  vet(record: MemberRecord, route: Route, by: string): void {
    if (this.#ids.has(record.id) || this.#ids.size >= MAX_MEMBERS) return;
    this.#ids.add(record.id);
    this.#waiting.push({ record, route, by });
  }

  /** In random order, so that nodes with the same list share the work through the relay. */
  probeWaiting(): void {
    const { runtime, table } = this.#context;
    while (this.#waiting.length > 0 && this.#ids.size - this.#waiting.length < MAX_OPEN_PROBES) {
      const [next] = this.#waiting.splice(Math.floor(runtime.random() * this.#waiting.length), 1) as [Introduction];
      if (table.get(next.record.id)) this.#ids.delete(next.record.id);
      else this.#probe(next);
    }
  }

  #probe({ record, route, by }: Introduction): void {
    const probe = this.#prober.probe(record, {
      answered: () => {
        this.#ids.delete(record.id);
        if (this.#graveyard.makeRoom()) this.#relay.spread(record);
      },
      unanswered: () => {
        probe.cancel();
        this.#ids.delete(record.id);
        // Nobody else knows a ghost, so nobody watches it: without this it would stay in that table for ever.
        if (!this.#context.table.get(record.id)) this.#relay.tell(route, by, suspected(record));
      },
    });
  }
}
