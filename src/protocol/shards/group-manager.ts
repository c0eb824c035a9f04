// No two processes own a shard at once. Each process holds one lease on the group, its seat, and its shards are valid only
// while that is. A shard is given to another seat only when its owner's seat has ended, which open-leases.ts makes safe, or
// when its owner has said that it has voided that very grant. A drain that takes long never grants by itself. The entry
// that grants follows either in the log, and its token is its place there, so a shard's tokens rise.

import { chunksOf } from '../core/paging.js';
import type { Term } from '../core/term.js';
import type { Timer } from '../core/timers.js';
import type { OpenLease } from '../leases/open-leases.js';
import type { ViewReplica } from '../membership/view/feed.js';
import { type SeatInfo, type SeatState, SHARDS_PER_MESSAGE, type Sync } from './operations.js';
import { BALANCE_AFTER_MS, Pace } from './pace.js';
import { plan, type SeatLoad } from './planner.js';
import type { GroupCommand, Place, Placement, ShardCommand, ShardTable } from './shard-table.js';

/** While a group is not at rest: time passing, or a seat falling quiet, is no event. */
const REVIEW_INTERVAL_MS = 250;
/** So many shards, or this share of them, may be moving for balance at once. */
const MAX_MOVING = 64;
const MAX_MOVING_SHARE = 1 / 16;

interface Seat {
  readonly lease: OpenLease;
  isLeaving: boolean;
  syncedAtMs: number;
}

type Loaded = SeatLoad & SeatInfo & { readonly shards: number[] };

export interface GroupListener {
  /** It is to be reviewed at the end of this step. */
  stale(group: GroupManager): void;
  /** The table has changed after this version. */
  committed(group: GroupManager, since: number): void;
}

/** Places one group's shards, for one term. It plans from what is committed, so one plan is under way at a time. */
export class GroupManager {
  /** By token. */
  readonly seats = new Map<number, Seat>();
  isBalanced = true;
  /** By shard, the token under which its owner yielded it. */
  readonly #yielded = new Map<number, number>();
  readonly #pace: Pace;
  #takers = '';
  #uncommitted = 0;
  #timer: Timer | undefined;

  constructor(
    private readonly term: Term<ShardCommand>,
    private readonly table: ShardTable,
    private readonly view: ViewReplica,
    public terms: GroupCommand,
    private readonly listener: GroupListener,
  ) {
    this.#pace = new Pace(terms.balanceAfterMs, term.nowMs);
  }

  /** Nothing until the entry that makes the group is committed. */
  get #placement(): Placement | undefined {
    const placement = this.table.groups.get(this.terms.name)?.placement;
    return placement?.epoch === this.terms.epoch ? placement : undefined;
  }

  get seatInfos(): SeatInfo[] {
    return Array.from(this.seats, ([token, seat]) => {
      const { holder: id, traits } = seat.lease.grant;
      return { seat: token, id, weight: traits?.weight ?? 1, state: this.#stateOf(seat) };
    });
  }

  /** A seat that counts the shards differently gets none. */
  addSeat(lease: OpenLease): void {
    const { token, traits } = lease.grant;
    if (traits?.count !== this.terms.count) return;
    if (this.seats.size > 0) this.#pace.joined(token, this.term.nowMs);
    this.seats.set(token, { lease, isLeaving: false, syncedAtMs: this.term.nowMs });
    this.listener.stale(this);
  }

  removeSeat({ grant }: OpenLease): void {
    if (this.seats.delete(grant.token)) this.listener.stale(this);
  }

  sync({ seat: token, isLeaving, yielded }: Sync, from: string): void {
    const seat = this.seats.get(token);
    if (seat?.lease.grant.holder !== from) return;
    const before = this.#stateOf(seat);
    if (isLeaving && !seat.isLeaving) this.#pace.leaving(token, this.term.nowMs);
    seat.isLeaving ||= isLeaving;
    seat.syncedAtMs = this.term.nowMs;
    for (const [shard, shardToken] of yielded) {
      const place = this.#placement?.places[shard];
      if (place?.seat === token && place.token === shardToken) this.#yielded.set(shard, shardToken);
    }
    if (yielded.length > 0 || this.#stateOf(seat) !== before) this.listener.stale(this);
  }

  /** Cheap, since the view changes far more often than the seats do. */
  viewChanged(): void {
    if (takersAmong(this.seatInfos) !== this.#takers) this.listener.stale(this);
  }

  review(): void {
    const placement = this.#placement;
    if (!placement || this.#uncommitted > 0) return;
    const { nowMs } = this.term;
    const { seats, orphans, moving } = this.#loadOf(placement);
    const takers = takersAmong(seats);
    if (takers !== this.#takers) this.#pace.changed(nowMs);
    this.#takers = takers;
    const hasSilentOwner = seats.some(({ state, shards }) => state === 'silent' && shards.length > 0);
    const cap = Math.max(MAX_MOVING, Math.ceil(MAX_MOVING_SHARE * placement.count));
    const maxMoving = this.#pace.mayBalance(hasSilentOwner, nowMs) ? cap : 0;
    const { grants, yields, isBalanced } = plan({ seats, orphans, moving, maxMoving });
    this.isBalanced = isBalanced;
    this.#pace.observe(isBalanced, nowMs);

    const { balanceAfterMs } = this.#pace;
    if (balanceAfterMs !== this.terms.balanceAfterMs) this.propose({ ...this.terms, balanceAfterMs });
    for (const [{ seat, id }, shards] of grants) this.#place(shards, { seat, holder: id });
    if (grants.length === 0)
      this.#place(
        orphans.filter((shard) => placement.places[shard]?.seat),
        { seat: 0, holder: '' },
      );
    for (const [, shards] of yields) this.#askToYield(shards, placement);

    const isAtRest =
      isBalanced && balanceAfterMs === BALANCE_AFTER_MS && seats.every(({ state }) => state === 'active');
    this.#timer?.cancel();
    this.#timer = isAtRest ? undefined : this.term.afterAbout(REVIEW_INTERVAL_MS, () => this.listener.stale(this));
  }

  propose(command: ShardCommand, onCommitted?: () => void): void {
    const since = this.#placement?.version ?? 0;
    if (command.type === 'group') this.terms = command;
    this.#uncommitted++;
    this.term.propose(command, () => {
      onCommitted?.();
      if (--this.#uncommitted > 0) return;
      this.listener.committed(this, since);
      this.listener.stale(this);
    });
  }

  #stateOf({ lease, isLeaving, syncedAtMs }: Seat): SeatState {
    const { holder } = lease.grant;
    if (isLeaving) return 'leaving';
    if (this.view.isCordoned(holder)) return 'cordoned';
    const seemsAlive = this.view.hasBeenAliveSince(holder, Math.max(syncedAtMs, lease.heardAtMs));
    return seemsAlive && !lease.isQuiet ? 'active' : 'silent';
  }

  #loadOf({ places }: Placement): { seats: Loaded[]; orphans: number[]; moving: number } {
    const seats = new Map(this.seatInfos.map((info): [number, Loaded] => [info.seat, { ...info, shards: [] }]));
    const orphans: number[] = [];
    let moving = 0;
    for (let shard = 0; shard < places.length; shard++) {
      const place = places[shard];
      const owner = place && this.#yielded.get(shard) !== place.token && seats.get(place.seat);
      if (!owner) orphans.push(shard);
      else if (place.isMoving) moving++;
      else owner.shards.push(shard);
    }
    return { seats: [...seats.values()], orphans, moving };
  }

  /** They keep their tokens, and those that were granted together share one. */
  #askToYield(shards: readonly number[], { places }: Placement): void {
    const byToken = new Map<number, number[]>();
    for (const shard of shards) {
      const { token } = places[shard] as Place;
      if (!byToken.get(token)?.push(shard)) byToken.set(token, [shard]);
    }
    for (const [token, alike] of byToken) {
      const { seat, holder } = places[alike[0] as number] as Place;
      this.#place(alike, { seat, holder }, token);
    }
  }

  #place(all: readonly number[], owner: Pick<Place, 'seat' | 'holder'>, movingToken?: number): void {
    for (const shards of chunksOf(all, SHARDS_PER_MESSAGE)) {
      const version = this.term.nextToken;
      const grant = { token: movingToken ?? version, isMoving: movingToken !== undefined };
      this.propose({ type: 'place', group: this.terms.name, version, ...owner, ...grant, shards });
    }
  }
}

function takersAmong(seats: readonly SeatInfo[]): string {
  return seats.flatMap(({ seat, state }) => (state === 'active' ? seat : [])).join();
}
