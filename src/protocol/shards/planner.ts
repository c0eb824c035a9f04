// Who should own what: a pure function of who owns what now. Each active seat has a quota, within one shard of its
// weighted share. Orphans go to seats under their quotas, and only seats over theirs give any up, so no plan has fewer moves.

import { MIN_WEIGHT, type SeatState } from './operations.js';

export interface SeatLoad {
  /** A higher one is younger. */
  readonly seat: number;
  readonly weight: number;
  readonly state: SeatState;
  /** Those that it has not been asked to yield. */
  readonly shards: readonly number[];
}

export interface Load<Seat extends SeatLoad> {
  readonly seats: readonly Seat[];
  /** Shards that have no owner, or that their owner has yielded. */
  readonly orphans: readonly number[];
  /** How many more are being drained. */
  readonly moving: number;
  /** How many shards may be on the move at once for the sake of balance. */
  readonly maxMoving: number;
}

export interface Plan<Seat> {
  readonly grants: [seat: Seat, shards: number[]][];
  readonly yields: [seat: Seat, shards: number[]][];
  /** No active seat is over its quota. */
  readonly isBalanced: boolean;
}

export function plan<Seat extends SeatLoad>({ seats, orphans, moving, maxMoving }: Load<Seat>): Plan<Seat> {
  // Youngest first: in a rollout, the old are next to go.
  const takers = seats.filter(({ state }) => state === 'active').sort((a, b) => b.seat - a.seat);
  const pool = seats.reduce(
    (sum, { state, shards }) => sum + (state === 'silent' ? 0 : shards.length),
    orphans.length + moving,
  );
  const quotas = quotasOf(takers, pool);
  const grants: Plan<Seat>['grants'] = [];
  const yields: Plan<Seat>['yields'] = [];
  let given = 0;
  let room = Math.max(0, maxMoving - moving);
  for (const [seat, quota] of quotas) {
    const granted = orphans.slice(given, given + Math.max(0, quota - seat.shards.length));
    const surplus = seat.shards.slice(quota, quota + room);
    given += granted.length;
    room -= surplus.length;
    if (granted.length > 0) grants.push([seat, granted]);
    if (surplus.length > 0) yields.push([seat, surplus]);
  }
  for (const seat of takers.length > 0 ? seats : [])
    if (seat.state === 'cordoned' && seat.shards.length > 0) yields.push([seat, [...seat.shards]]);
  return { grants, yields, isBalanced: [...quotas].every(([{ shards }, quota]) => shards.length <= quota) };
}

/** Each share is rounded down. What is left goes first to seats that have a shard over already, so that it need not move. */
function quotasOf<Seat extends SeatLoad>(seats: readonly Seat[], pool: number): Map<Seat, number> {
  // In whole numbers, so that an exact share is never taken for one that may be rounded up.
  const partsOf = ({ weight }: Seat): number => Math.round(weight / MIN_WEIGHT);
  const parts = seats.reduce((sum, seat) => sum + partsOf(seat), 0);
  const shares = seats.map((seat) => {
    const quota = Math.floor((pool * partsOf(seat)) / parts);
    return { seat, quota, rest: (pool * partsOf(seat)) % parts, isOver: Number(seat.shards.length > quota) };
  });
  const left = shares.reduce((sum, { quota }) => sum - quota, pool);
  const inLine = shares.filter(({ rest }) => rest > 0).sort((a, b) => b.isOver - a.isOver || b.rest - a.rest);
  for (const share of inLine.slice(0, left)) share.quota++;
  return new Map(shares.map(({ seat, quota }) => [seat, quota]));
}
