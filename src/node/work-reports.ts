import type { Caller, GroupInfo, Holdings, LeaseDetail } from '../api/operations.js';
import type { LeaseInfo } from '../protocol/leases/operations.js';
import type { SeatInfo } from '../protocol/shards/operations.js';
import { unknownGroup } from '../protocol/shards/shard-manager.js';
import { ShardFeed } from '../protocol/work/shard-feed.js';

// Who holds what, put together from the leader's pages.

export async function listLeases(call: Caller, holder?: string): Promise<LeaseInfo[]> {
  const leases: LeaseInfo[] = [];
  for (;;) {
    const page = await call('listLeases', { after: leases.at(-1)?.name ?? '', holder });
    if (page.leases.length === 0) return leases;
    leases.push(...page.leases);
  }
}

export async function describeLease(call: Caller, name: string): Promise<LeaseDetail> {
  const [{ held, waiters, waiterCount, past }, { atMs }] = await Promise.all([
    call('readLease', { name }),
    call('readLastRun', { name }),
  ]);
  return { name, held: held ?? null, waiters, waiterCount, past, lastRunMs: atMs || null };
}

export async function describeGroups(call: Caller, only?: string): Promise<GroupInfo[]> {
  const names = only === undefined ? (await call('listGroups')).names : [only];
  const groups = (await Promise.all(names.map((name) => describeGroup(call, name)))).filter(
    (group) => group !== undefined,
  );
  if (only !== undefined && groups.length === 0) throw unknownGroup(only);
  return groups;
}

export async function holdingsOf(call: Caller, id: string): Promise<Holdings> {
  const [leases, groups] = await Promise.all([listLeases(call, id), describeGroups(call)]);
  const shards = groups.flatMap(({ name, owners }) =>
    owners.flatMap(({ id: owner, shards, moving }) =>
      owner === id && shards.length > 0 ? { group: name, shards, moving } : [],
    ),
  );
  return { leases, shards };
}

async function describeGroup(call: Caller, group: string): Promise<GroupInfo | undefined> {
  const feed = new ShardFeed();
  while (feed.take(await call('readShards', { group, since: feed.version }), () => undefined));
  if (!feed.placement) return undefined;
  const { seats, isBalanced } = await listSeats(call, group);
  const owners = new Map(
    seats.map(({ seat, ...rest }) => [seat, { ...rest, shards: [] as number[], moving: [] as number[] }]),
  );
  const unowned: number[] = [];
  for (const [shard, place] of feed.placement.places.entries()) {
    const owner = place && owners.get(place.seat);
    (owner?.shards ?? unowned).push(shard);
    if (place?.isMoving || owner?.state === 'leaving') owner?.moving.push(shard);
  }
  return { name: group, count: feed.placement.count, balanced: isBalanced, unowned, owners: [...owners.values()] };
}

async function listSeats(call: Caller, group: string): Promise<{ seats: SeatInfo[]; isBalanced: boolean }> {
  const seats: SeatInfo[] = [];
  for (;;) {
    const page = await call('listSeats', { group, after: seats.at(-1)?.seat ?? 0 });
    if (page.seats.length === 0) return { seats, isBalanced: page.isBalanced };
    seats.push(...page.seats);
  }
}
