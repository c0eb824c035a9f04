import { MAX_MEMBERS } from '../../core/limits.js';
import type { Inbound } from '../../core/network.js';
import type { BroadcastQueue } from '../gossip/broadcast-queue.js';
import type { Cordons } from '../gossip/cordons.js';
import type { Refuter } from '../suspicion/refuter.js';
import type { Suspicions } from '../suspicion/suspicions.js';
import type { Context } from '../view/context.js';
import type { Rumour, Updates, ViewPage } from '../view/messages.js';
import type { Reaper } from '../view/reaper.js';
import { isLive, type MemberRecord, suspected } from '../view/record.js';
import type { UnverifiedMembers } from './unverified-members.js';

/** How long after its first whole view a node still takes its peers' word for who exists. */
const NEWCOMER_MS = 10_000;
/** How long after a stall the packets that queued up meanwhile may still be arriving. */
const BACKLOG_MS = 1000;

export interface MergePolicyComponents {
  readonly broadcasts: BroadcastQueue;
  readonly reaper: Reaper;
  readonly suspicions: Suspicions;
  readonly unverified: UnverifiedMembers;
  readonly refuter: Refuter;
  readonly cordons: Cordons;
}

/** Decides when what other nodes say is merged: at once, after a refutation window, after a probe, or never. */
export class MergePolicy {
  #firstViewAtMs: number | undefined;
  #backlogUntilMs = -Infinity;
  #isReadingAsNewcomer = false;

  constructor(
    private readonly context: Context,
    private readonly components: MergePolicyComponents,
  ) {}

  get hasReadView(): boolean {
    return this.#firstViewAtMs !== undefined;
  }

  /** What is being merged now happened before this node joined. */
  get isReadingFirstViews(): boolean {
    return this.#isReadingAsNewcomer;
  }

  /** A node can learn of everyone from updates alone, and then has no reason to exchange views. */
  digestMatched(): void {
    this.#firstViewAtMs ??= this.context.runtime.nowMs;
  }

  expectBacklog(): void {
    this.#backlogUntilMs = this.context.runtime.nowMs + BACKLOG_MS;
  }

  read(page: Updates | ViewPage, { route, from }: Inbound): void {
    const { runtime, table } = this.context;
    const { refuter, broadcasts, unverified } = this.components;
    const isFresh = page.type === 'updates' && runtime.nowMs >= this.#backlogUntilMs;
    if (page.type !== 'updates') this.#firstViewAtMs ??= runtime.nowMs;
    const isNewcomer = runtime.nowMs - (this.#firstViewAtMs ?? -Infinity) < NEWCOMER_MS;

    this.#isReadingAsNewcomer = isNewcomer && !isFresh;
    for (const rumour of page.view) {
      const { record } = rumour;
      if (record.id === runtime.self.id) refuter.hear(record, route, from);
      else if (this.#mayBeStaleRefutation(record, from)) unverified.verify(record, route, from);
      else if (table.get(record.id)) this.#update(rumour, isFresh);
      else if (record.status === 'DEAD') this.#enterDead(rumour, isNewcomer);
      else if (record.status === 'SUSPECT' || !this.#hasRoom()) continue;
      else if (isFresh || record.id === from) broadcasts.spread(record);
      // Everyone else knows these already, so they are not passed on.
      else if (isNewcomer) table.merge(record);
      else unverified.verify(record, route, from);
    }
    for (const cordon of page.cordons) this.components.cordons.hear(cordon);
    this.#isReadingAsNewcomer = false;
    if (page.type !== 'updates' && page.isLast) refuter.viewRead(route, from);
  }

  /** A refutation may have been long on its way. Whoever has it first-hand checks, and so do the member's watchers. */
  #mayBeStaleRefutation({ id, status, boot, incarnation }: MemberRecord, from: string): boolean {
    const { runtime, table } = this.context;
    const held = table.get(id);
    if (held?.status !== 'DEAD' || status !== 'ALIVE' || boot !== held.boot || incarnation <= held.incarnation)
      return false;
    return from === id || table.watchersOf(id).some((watcher) => watcher.id === runtime.self.id);
  }

  #update(rumour: Rumour, isFresh: boolean): void {
    const { broadcasts, reaper, suspicions } = this.components;
    const { record } = rumour;
    const isVerdict = record.status === 'DEAD' && isLive(this.context.table.get(record.id));
    if (isVerdict && needsRefutationWindow(record, isFresh)) {
      suspicions.deferVerdict(rumour);
    } else if (record.status === 'SUSPECT' && !isFresh) {
      // Reports of unknown age may come from the far side of a partition, and must not shorten the wait.
      broadcasts.spread(suspected(record));
    } else if (broadcasts.spread(record)) {
      reaper.backdate(rumour);
    }
  }

  /** An unknown DEAD member has most likely been reaped here, and must not come back. */
  #enterDead(rumour: Rumour, isNewcomer: boolean): void {
    const { table } = this.context;
    const isWanted = isNewcomer || table.isCordoned(rumour.record.id);
    if (isWanted && table.size < MAX_MEMBERS && table.merge(rumour.record)) this.components.reaper.backdate(rumour);
  }

  #hasRoom(): boolean {
    if (this.components.reaper.makeRoom()) return true;
    const message = `The table holds ${MAX_MEMBERS} members, the limit, so new ones are turned away. Split the cluster.`;
    this.context.runtime.warn('TABLE_FULL', message);
    return false;
  }
}

/** A member's own goodbye is certain, and so is a crash that was witnessed just now. */
function needsRefutationWindow({ verdict }: MemberRecord, isFresh: boolean): boolean {
  return verdict !== 'left' && !(verdict === 'refused' && isFresh);
}
