import { ForgeError } from '../core/errors.js';
import type { Deferred, Handlers } from '../core/operations.js';
import { pageFrom } from '../core/paging.js';
import { Subscribers } from '../core/subscribers.js';
import { coalesced, DONE, type Done, type Term } from '../core/term.js';
import { listed, quote, shellWord } from '../core/text.js';
import type { OpenLease, OpenLeases } from '../leases/open-leases.js';
import { groupOf } from '../leases/operations.js';
import type { ViewReplica } from '../membership/view/feed.js';
import { type GroupListener, GroupManager } from './group-manager.js';
import {
  MAX_GROUPS,
  MAX_SHARDS_IN_ALL,
  type SHARD_OPERATIONS,
  type ShardOrigin,
  type ShardPage,
  type Sync,
} from './operations.js';
import { BALANCE_AFTER_MS } from './pace.js';
import type { GroupCommand, ShardCommand, ShardTable } from './shard-table.js';

/** Makes and drops groups, and keeps each process's copy of their tables current, for one term. */
export class ShardManager {
  readonly handlers: Handlers<typeof SHARD_OPERATIONS, 'leader', ShardOrigin> = {
    syncShards: (sync, origin) => {
      const group = this.#groups.get(sync.group) ?? (sync.isOwner ? this.#create(sync) : undefined);
      if (group && group.terms.count !== sync.count) throw mismatch(sync, group.terms.count);
      group?.sync(sync, origin.from);
      this.#readers.add(sync.group, origin);
      return this.#page(sync.group, sync.since);
    },
    readShards: ({ group, since }) => this.#page(group, since),
    listSeats: ({ group, after }) => {
      const { seatInfos = [], isBalanced = true } = this.#groups.get(group) ?? {};
      const seats = seatInfos.filter(({ seat }) => seat > after).sort((a, b) => a.seat - b.seat);
      return { type: 'seats', seats: pageFrom(seats, 0), isBalanced };
    },
    listGroups: () => ({ type: 'groups', names: [...this.table.groups.keys()].sort() }),
    dropGroup: ({ name }, { isRetry }) => (isRetry && !this.#groups.has(name) ? DONE : this.#drop(name)),
  };
  readonly viewChanged: () => void;
  readonly #groups = new Map<string, GroupManager>();
  readonly #stale = new Set<GroupManager>();
  /** By group, the version that its readers were last told of. */
  readonly #untold = new Map<string, number>();
  readonly #readers: Subscribers<ShardPage>;
  readonly #listener: GroupListener = {
    stale: (group) => this.#stale.add(group),
    committed: ({ terms: { name } }, since) => this.#untold.has(name) || this.#untold.set(name, since),
  };

  constructor(
    private readonly term: Term<ShardCommand>,
    private readonly table: ShardTable,
    private readonly leases: OpenLeases,
    private readonly view: ViewReplica,
  ) {
    this.#readers = new Subscribers(term);
    this.viewChanged = coalesced(term, () => {
      for (const group of this.#groups.values()) group.viewChanged();
    });
    for (const { terms } of table.groups.values()) this.#manage(terms);
    for (const lease of leases.all) this.#seatChanged(lease);
    leases.listeners.push((lease) => this.#seatChanged(lease));
  }

  /** Called at the end of a step, so that all that it freed is placed together. */
  settle(): void {
    if (this.#stale.size === 0) return;
    for (const [name, since] of this.#untold) this.#readers.tell(name, this.#page(name, since));
    this.#untold.clear();
    for (const group of this.#stale) if (this.#groups.get(group.terms.name) === group) group.review();
    this.#stale.clear();
  }

  #manage(terms: GroupCommand): GroupManager {
    const group = new GroupManager(this.term, this.table, this.view, terms, this.#listener);
    this.#groups.set(terms.name, group);
    this.#stale.add(group);
    return group;
  }

  #seatChanged(lease: OpenLease): void {
    const group = lease.grant.traits?.kind === 'seat' && this.#groups.get(groupOf(lease.grant.name));
    if (!group) return;
    if (!this.leases.isOpen(lease)) group.removeSeat(lease);
    else if (!group.seats.has(lease.grant.token)) group.addSeat(lease);
  }

  #create({ group: name, count }: Sync): GroupManager {
    const total = [...this.#groups.values()].reduce((sum, { terms }) => sum + terms.count, count);
    if (this.#groups.size >= MAX_GROUPS || total > MAX_SHARDS_IN_ALL) {
      const message = `A cluster has at most ${MAX_GROUPS} groups, with ${MAX_SHARDS_IN_ALL} shards in all. Drop one that is no longer used, with "forge-cli shards drop".`;
      throw new ForgeError('LIMIT_EXCEEDED', message);
    }
    const group = this.#manage({
      type: 'group',
      name,
      count,
      epoch: this.term.nextToken,
      balanceAfterMs: BALANCE_AFTER_MS,
    });
    group.propose(group.terms);
    // A seat that was asked for just as the last group of this name was dropped.
    for (const lease of this.leases.all) if (lease.grant.name.startsWith(name)) this.#seatChanged(lease);
    return group;
  }

  #drop(name: string): Deferred<Done> {
    const group = this.#groups.get(name);
    if (!group) throw unknownGroup(name);
    if (group.seats.size > 0) {
      const owners = listed([...new Set(group.seatInfos.map(({ id }) => quote(id)))]);
      const message = `The group ${quote(name)} still runs on ${owners}. Stop it there first, and wait a ttl for any that crashed.`;
      throw new ForgeError('STILL_IN_USE', message);
    }
    this.#groups.delete(name);
    return (reply) => group.propose({ ...group.terms, count: 0 }, () => reply({ value: DONE }));
  }

  #page(group: string, since: number): ShardPage {
    const placement = this.table.groups.get(group)?.placement;
    const { epoch = 0, count = 0, version: latest = this.term.version } = placement ?? {};
    const all = placement?.since(since) ?? [];
    const places = pageFrom(all, 0);
    const isLast = places.length === all.length;
    const version = isLast ? latest : (places.at(-1)?.version as number);
    return { type: 'shards', group, epoch, count, since, version, places, isLast };
  }
}

export function unknownGroup(name: string): ForgeError {
  return new ForgeError('NOT_FOUND', `No group of shards is named ${quote(name)}. "forge-cli shards ls" lists them.`);
}

function mismatch({ group, count }: Sync, agreed: number): ForgeError {
  const remedy = `Use ${agreed}. To change it, stop every process that has ${agreed}, and run: forge-cli shards drop ${shellWord(group)}`;
  return new ForgeError(
    'SHARD_COUNT_MISMATCH',
    `The group ${quote(group)} has ${agreed} shards, and this process says ${count}. ${remedy}`,
  );
}
