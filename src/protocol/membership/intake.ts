import { MAX_MEMBERS } from '../limits.js';
import type { Route } from '../network.js';
import type { Context } from './context.js';
import type { Cordons } from './cordons.js';
import type { Graveyard } from './graveyard.js';
import type { News, Rumour, ViewPage } from './messages.js';
import type { OwnRecord } from './own-record.js';
import { isLive, type MemberRecord, suspected } from './record.js';
import type { Relay } from './relay.js';
import type { Strangers } from './strangers.js';
import type { Suspicions } from './suspicions.js';

/** How long after its first whole view a node still takes its peers' word for who exists. */
const NEWCOMER_MS = 10_000;
/** How long after a stall the packets that queued up meanwhile may still be arriving. */
const BACKLOG_MS = 1000;

export interface IntakeParts {
  readonly relay: Relay;
  readonly graveyard: Graveyard;
  readonly suspicions: Suspicions;
  readonly strangers: Strangers;
  readonly ownRecord: OwnRecord;
  readonly cordons: Cordons;
}

/** Decides when what other nodes say is merged: at once, after a hearing, after a probe, or never. */
export class Intake {
  readonly #context: Context;
  readonly #parts: IntakeParts;
  #firstViewAtMs: number | undefined;
  #backlogUntilMs = Number.NEGATIVE_INFINITY;

  constructor(context: Context, parts: IntakeParts) {
    this.#context = context;
    this.#parts = parts;
  }

  get hasReadView(): boolean {
    return this.#firstViewAtMs !== undefined;
  }

  /** A node can learn of everyone from news alone, and then has no reason to exchange views. */
  digestMatched(): void {
    this.#firstViewAtMs ??= this.#context.runtime.nowMs;
  }

  expectBacklog(): void {
    this.#backlogUntilMs = this.#context.runtime.nowMs + BACKLOG_MS;
  }

  read(page: News | ViewPage, route: Route, from: string): void {
    const { runtime, table } = this.#context;
    const { ownRecord, relay, strangers } = this.#parts;
    const isFresh = page.type === 'news' && runtime.nowMs >= this.#backlogUntilMs;
    if (page.type !== 'news') this.#firstViewAtMs ??= runtime.nowMs;
    const isNewcomer = runtime.nowMs - (this.#firstViewAtMs ?? Number.NEGATIVE_INFINITY) < NEWCOMER_MS;

    for (const rumour of page.view) {
      const { record } = rumour;
      if (record.id === runtime.self.id) ownRecord.hear(record, route, from);
      else if (this.#mayBeLastWords(record, from)) strangers.vet(record, route, from);
      else if (table.get(record.id)) this.#update(rumour, isFresh);
      else if (record.status === 'DEAD') this.#enterDead(rumour, isNewcomer);
      else if (record.status === 'SUSPECT' || !this.#hasRoom()) continue;
      else if (isFresh || record.id === from) relay.spread(record);
      // Everyone else knows these already, so they are not passed on.
      else if (isNewcomer) table.merge(record);
      else strangers.vet(record, route, from);
    }
    for (const cordon of page.cordons) this.#parts.cordons.hear(cordon);
    if (page.type !== 'news' && page.isLast) ownRecord.viewRead(route, from);
  }

  /** A refutation may have been long on its way. Whoever has it first-hand checks, and so do the member's watchers. */
  #mayBeLastWords({ id, status, boot, incarnation }: MemberRecord, from: string): boolean {
    const { runtime, table } = this.#context;
    const held = table.get(id);
    if (held?.status !== 'DEAD' || status !== 'ALIVE' || boot !== held.boot || incarnation <= held.incarnation)
      return false;
    return from === id || table.watchersOf(id).some((watcher) => watcher.id === runtime.self.id);
  }

  #update(rumour: Rumour, isFresh: boolean): void {
    const { relay, graveyard, suspicions } = this.#parts;
    const { record } = rumour;
    if (record.status === 'DEAD' && isLive(this.#context.table.get(record.id)) && needsHearing(record, isFresh)) {
      suspicions.holdForHearing(rumour);
    } else if (record.status === 'SUSPECT' && !isFresh) {
      // Reports of unknown age may come from the far side of a partition, and must not shorten the wait.
      relay.spread(suspected(record));
    } else if (relay.spread(record)) {
      graveyard.backdate(rumour);
    }
  }

  /** An unknown DEAD member has most likely been reaped here, and must not come back. */
  #enterDead(rumour: Rumour, isNewcomer: boolean): void {
    const { table } = this.#context;
    const isWanted = isNewcomer || table.isCordoned(rumour.record.id);
    if (isWanted && table.size < MAX_MEMBERS && table.merge(rumour.record)) this.#parts.graveyard.backdate(rumour);
  }

  #hasRoom(): boolean {
    if (this.#parts.graveyard.makeRoom()) return true;
    this.#context.runtime.warn(
      'TABLE_FULL',
      `The table holds ${MAX_MEMBERS} members, the limit, so new ones are turned away. Split the cluster.`,
    );
    return false;
  }
}

/** A member's own goodbye is certain, and so is a crash that was witnessed just now. */
function needsHearing({ verdict }: MemberRecord, isFresh: boolean): boolean {
  return verdict !== 'left' && !(verdict === 'refused' && isFresh);
}
