import { ANYONE, datagramTo, type Inbound, type Route, streamTo } from '../../core/network.js';
import { choose } from '../../core/random.js';
import type { Watches } from '../probing/watches.js';
import type { Context } from '../view/context.js';
import type { Digest } from '../view/messages.js';
import type { Reaper } from '../view/reaper.js';
import { isLive } from '../view/record.js';
import type { BroadcastQueue } from './broadcast-queue.js';
import type { PushPull } from './push-pull.js';

/** The records that a node offers in exchanges each round. A larger table waits longer between them. */
const RECORDS_PER_ROUND = 1000;
const SECOND_LOOK_MS = 150;
/** A view that never stops changing still needs its repairs. */
const MAX_ROUNDS_DEFERRED = 3;

export interface AntiEntropyComponents {
  readonly watches: Watches;
  readonly pushPull: PushPull;
  readonly reaper: Reaper;
  readonly broadcasts: BroadcastQueue;
}

/** Gossip rounds, which repair what the broadcasts lose. A round opens with digests, and whole views cross if they differ. */
export class AntiEntropy {
  /** This node's digest at the first look, by peer. */
  readonly #secondLooks = new Map<string, number>();
  #roundsSinceExchange = 0;
  #credit = RECORDS_PER_ROUND;

  constructor(
    private readonly context: Context,
    private readonly components: AntiEntropyComponents,
  ) {
    context.runtime.every(context.settings.gossip.intervalMs, () => this.run());
  }

  run(): void {
    const { runtime, table, settings } = this.context;
    this.#roundsSinceExchange++;
    this.#credit = Math.min(RECORDS_PER_ROUND, this.#credit + RECORDS_PER_ROUND);
    // A shared heartbeat has brought that peer's digest already.
    for (const { id, addr } of table.sampleAlive(runtime.random, settings.gossip.fanout))
      if (this.components.watches.get(id)?.beat.hash !== table.digest) this.offer(datagramTo(addr), id);
    const byStream = this.components.watches.all().filter(({ route }) => route.via === 'stream');
    const blocked = choose(runtime.random, byStream);
    if (blocked) this.offer(blocked.route, blocked.target.id);
    this.#repeatTombstone();
  }

  /** Digests leave out the DEAD, so nothing else would reach a node that has missed a `forget`. */
  #repeatTombstone(): void {
    const { runtime, table } = this.context;
    const { reaper, broadcasts } = this.components;
    const tombstones = reaper.records().filter(({ verdict }) => verdict === 'forgotten');
    const tombstone = choose(runtime.random, tombstones);
    if (!tombstone) return;
    for (const { id, addr } of table.sampleAlive(runtime.random, 1)) broadcasts.tell(datagramTo(addr), id, tombstone);
  }

  offer(route: Route, to: string, isReply = false): void {
    this.context.runtime.send(route, to, { type: 'digest', hash: this.context.table.digest, isReply });
  }

  onDigest({ hash, isReply }: Digest, { from, to, boot, route }: Inbound): void {
    const { runtime, table, contacts, settings } = this.context;
    const sender = table.get(from);
    const isKnown = isLive(sender) && sender.boot === boot;
    if (!isReply) {
      if (isKnown && !this.components.watches.get(from))
        contacts.heartbeat(sender.id, 'gossip', settings.detector, runtime.nowMs);
      // The caller opens the exchange, on its own budget: a seed could not afford to for a thousand joiners.
      if (hash !== table.digest || to === ANYONE) this.offer(route, from, true);
    } else if (hash !== table.digest && this.#credit > 0) {
      if (isKnown && !this.#needsRepair(route, from)) return;
      this.#roundsSinceExchange = 0;
      this.#credit -= Math.max(table.size, RECORDS_PER_ROUND / settings.gossip.fanout);
      this.components.pushPull.begin(streamTo(isKnown ? sender.addr : route.addr), from);
    }
  }

  /** Digests mostly differ because an update is on its way, and one change is not worth a whole view. */
  #needsRepair(route: Route, to: string): boolean {
    const { runtime, table, settings } = this.context;
    const digestAtFirstLook = this.#secondLooks.get(to);
    if (this.#secondLooks.delete(to))
      return digestAtFirstLook === table.digest || this.#roundsSinceExchange > MAX_ROUNDS_DEFERRED;
    this.#secondLooks.set(to, table.digest);
    runtime.afterAbout(SECOND_LOOK_MS, () => this.offer(route, to));
    runtime.after(2 * SECOND_LOOK_MS + settings.gossip.intervalMs, () => this.#secondLooks.delete(to));
    return false;
  }
}
