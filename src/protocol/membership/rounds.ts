import { ANYONE, datagramTo, type Message, type Route, streamTo } from '../network.js';
import { choose } from '../random.js';
import type { Context } from './context.js';
import type { Exchange } from './exchange.js';
import type { Graveyard } from './graveyard.js';
import type { Digest } from './messages.js';
import { isLive } from './record.js';
import type { Relay } from './relay.js';
import type { Watches } from './watches.js';

/** The records that a node offers in exchanges each round. A larger table waits longer between them. */
const RECORDS_PER_ROUND = 1000;
const SECOND_LOOK_MS = 150;
/** A view that never stops changing still needs its repairs. */
const MAX_ROUNDS_DEFERRED = 3;

export interface RoundsParts {
  readonly watches: Watches;
  readonly exchange: Exchange;
  readonly graveyard: Graveyard;
  readonly relay: Relay;
}

/** Gossip rounds, which repair what the relay loses. A round opens with digests, and whole views cross if they differ. */
export class Rounds {
  readonly #context: Context;
  readonly #parts: RoundsParts;
  /** This node's digest at the first look, by peer. */
  readonly #secondLooks = new Map<string, number>();
  #roundsSinceExchange = 0;
  #credit = RECORDS_PER_ROUND;

  constructor(context: Context, parts: RoundsParts) {
    this.#context = context;
    this.#parts = parts;
    context.runtime.every(context.settings.gossip.intervalMs, () => this.run());
  }

  run(): void {
    const { runtime, table, settings } = this.#context;
    this.#roundsSinceExchange++;
    this.#credit = Math.min(RECORDS_PER_ROUND, this.#credit + RECORDS_PER_ROUND);
    for (const { id, addr } of table.sampleAlive(runtime.random, settings.gossip.fanout))
      this.offer(datagramTo(addr), id);
    const blocked = choose(
      runtime.random,
      this.#parts.watches.all().filter(({ route }) => route.via === 'stream'),
    );
    if (blocked) this.offer(blocked.route, blocked.target.id);
    this.#repeatTombstone();
  }

  /** Digests leave out the DEAD, so nothing else would reach a node that has missed a `forget`. */
  #repeatTombstone(): void {
    const { runtime, table } = this.#context;
    const tombstone = choose(
      runtime.random,
      this.#parts.graveyard.records().filter(({ verdict }) => verdict === 'forgotten'),
    );
    if (!tombstone) return;
    for (const { id, addr } of table.sampleAlive(runtime.random, 1))
      this.#parts.relay.tell(datagramTo(addr), id, tombstone);
  }

  offer(route: Route, to: string, isReply = false): void {
    this.#context.runtime.send(route, to, { type: 'digest', hash: this.#context.table.digest, isReply });
  }

  onDigest({ hash, isReply }: Digest, { from, to, boot }: Message<unknown>, route: Route): void {
    const { runtime, table, contacts, settings } = this.#context;
    const sender = table.get(from);
    const isKnown = isLive(sender) && sender.boot === boot;
    if (!isReply) {
      if (isKnown && !this.#parts.watches.get(from))
        contacts.heartbeat(sender.id, 'gossip', settings.detector, runtime.nowMs);
      // The caller opens the exchange, on its own budget: a seed could not afford to for a thousand joiners.
      if (hash !== table.digest || to === ANYONE) this.offer(route, from, true);
    } else if (hash !== table.digest && this.#credit > 0) {
      if (isKnown && !this.#needsRepair(route, from)) return;
      this.#roundsSinceExchange = 0;
      this.#credit -= Math.max(table.size, RECORDS_PER_ROUND / settings.gossip.fanout);
      this.#parts.exchange.begin(streamTo(isKnown ? sender.addr : route.addr), from);
    }
  }

  /** Digests mostly differ because news is on its way, and one change is not worth a whole view. */
  #needsRepair(route: Route, to: string): boolean {
    const { runtime, table, settings } = this.#context;
    const digestAtFirstLook = this.#secondLooks.get(to);
    if (this.#secondLooks.delete(to))
      return digestAtFirstLook === table.digest || this.#roundsSinceExchange > MAX_ROUNDS_DEFERRED;
    this.#secondLooks.set(to, table.digest);
    runtime.afterAbout(SECOND_LOOK_MS, () => this.offer(route, to));
    runtime.after(2 * SECOND_LOOK_MS + settings.gossip.intervalMs, () => this.#secondLooks.delete(to));
    return false;
  }
}
