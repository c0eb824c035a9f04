import type { Failure, Outcome } from '../core/errors.js';
import { jitter } from '../core/random.js';
import { POLL_MS } from '../core/subscribers.js';
import { quote } from '../core/text.js';
import type { Timer } from '../core/timers.js';
import { Throttle, type WarningCode } from '../core/warnings.js';
import { type LeaseEvent, PASSING } from '../leases/holder.js';
import type { Traits } from '../leases/operations.js';
import { NO_HANDLER, NO_OWNER, refuse, STOPPED } from '../messaging/failures.js';
import type { Ask } from '../messaging/packets.js';
import type { Delivery, Gate } from '../messaging/responder.js';
import { SHARDS_PER_MESSAGE, type ShardPage, seatTopic } from '../shards/operations.js';
import type { Place } from '../shards/shard-table.js';
import type { Hold, ShardsSpec } from './io.js';
import { Job, yielding } from './job.js';
import type { Run } from './run.js';
import { ShardFeed } from './shard-feed.js';
import { ShardRequests } from './shard-requests.js';

/** Thousands of shards may fail for one reason. */
const WARNING_GAP_MS = 1000;
const MOVING = yielding('This shard is moving');

/** A shard that this process has taken up. */
interface Owned {
  readonly token: number;
  failures: number;
  restart: Timer | undefined;
}

/** One process's part in a group. It follows the table: it runs what its seat is given, and says what it has yielded. */
export class Shards extends Job<ShardsSpec> implements Gate {
  /** Why the quorum will not have it, for as long as that lasts. */
  refusal: Failure | undefined;
  readonly #feed = new ShardFeed();
  readonly #requests = new ShardRequests(
    this.context,
    (shard) => this.placeOf(shard),
    () => this.reasonToIdle && this.context.reviewSoon(this),
  );
  readonly #owned = new Map<number, Owned>();
  /** By shard, the token that it was yielded under, until the table shows that the leader has heard. */
  readonly #yielded = new Map<number, number>();
  readonly #untold = new Set<number>();
  readonly #changed = new Set<number>();
  readonly #warnings = new Throttle(WARNING_GAP_MS);
  #seat: Hold | undefined;
  #isLeaving = false;
  #isAccepted = false;
  #isSyncDue = true;
  #isSyncing = false;
  #poll: Timer | undefined;

  placeOf(shard: number): Place | undefined {
    return this.#feed.placement?.places[shard];
  }

  /** Those that are draining or waiting to be started again count too. */
  owned(nowMs: number): number[] {
    return this.isHeld(nowMs) ? [...this.#owned.keys()].sort((a, b) => a - b) : [];
  }

  readonly request: Ask = (request, respond) =>
    this.refusal ? refuse(respond, this.refusal) : this.#requests.ask(request, respond);

  /** A run lasts until its requests have left, so this is the one that each of them entered. */
  runOf({ request }: Delivery): Run | undefined {
    return this.runs.get(request.shard as number);
  }

  enter(delivery: Delivery): Failure | undefined {
    if (!this.spec.hasHandler) return NO_HANDLER;
    return this.runOf(delivery)?.enter(delivery) ? undefined : NO_OWNER;
  }

  leave(delivery: Delivery): void {
    this.runOf(delivery)?.leave(delivery);
  }

  protected override get isAsking(): boolean {
    return this.#requests.size > 0;
  }

  protected override get traits(): Traits {
    return { ...super.traits, count: this.spec.count, weight: this.spec.weight };
  }

  protected override get mayClaim(): boolean {
    return this.spec.weight > 0 && this.#feed.placement !== undefined && !this.refusal;
  }

  /**
   * The seat is kept until its yielded shards have moved. Releasing it would free them too, but a leader that is stopping
   * might then hand over before it had told their new owners.
   */
  protected override get mayRelease(): boolean {
    return this.#yielded.size === 0 || this.refusal !== undefined;
  }

  read(page: ShardPage): void {
    if (page.count > 0 && page.count !== this.spec.count) return;
    const hasMore = this.#feed.take(page, (shard) => this.#changed.add(shard));
    const isWanted = this.spec.weight > 0 && !this.reasonToIdle && !this.#feed.placement;
    if (hasMore) this.#isSyncDue = true;
    else if (!isWanted && !this.#isAccepted) this.#accept(undefined);
    this.context.reviewSoon(this);
  }

  /** The leader may be new, and know nothing of what it was told. */
  askAgain(): void {
    for (const shard of this.#yielded.keys()) this.#untold.add(shard);
    this.#isSyncDue = true;
    this.context.reviewSoon(this);
  }

  override selfChanged(wasReady: boolean): void {
    super.selfChanged(wasReady);
    if (!this.#feed.placement) this.#isSyncDue = true;
  }

  override ended(hold: Hold, failure: Failure): void {
    if (hold === this.hold) for (const shard of this.#owned.keys()) this.#disown(shard, 'lost');
    super.ended(hold, failure);
  }

  override review(): void {
    const seat = this.hold?.token ? this.hold : undefined;
    const isLeaving = seat?.reasonToYield !== undefined;
    if (seat !== this.#seat) {
      for (const told of [this.#yielded, this.#untold]) told.clear();
      this.#listen(this.#seat, false);
      this.#listen(seat, true);
    }
    if (seat !== this.#seat || isLeaving !== this.#isLeaving)
      for (const shard of this.#feed.placement?.places.keys() ?? []) this.#changed.add(shard);
    this.#seat = seat;
    this.#isLeaving = isLeaving;
    if (seat) for (const shard of this.#changed) this.#reviewShard(shard, seat);
    if (this.isAsking) for (const shard of this.#changed) this.#requests.moved(shard);
    this.#changed.clear();
    super.review();
    if (!this.isOver && !this.#isSyncing && (this.#isSyncDue || this.#untold.size > 0)) this.#sync();
  }

  protected override finished(): void {
    this.#listen(this.#seat, false);
    this.#seat = undefined;
    this.#requests.abortAll(STOPPED);
  }

  protected work(): void {
    // Shards come by the table, in `review`.
  }

  protected ran(run: Run, problem: string | undefined, isOverdue: boolean): void {
    const shard = run.shard as number;
    const owned = this.#owned.get(shard);
    this.#changed.add(shard);
    if (owned?.token !== run.token) return;
    if (isOverdue) this.#disown(shard, 'lost');
    if (problem === undefined) return;
    owned.restart = this.context.after(this.noteFailure(run, problem, owned), () => {
      owned.restart = undefined;
      this.#changed.add(shard);
      this.context.reviewSoon(this);
    });
  }

  protected override warn(code: WarningCode, message: string): void {
    if (this.#warnings.admits(code, this.context.nowMs)) super.warn(code, message);
  }

  #listen(seat: Hold | undefined, isHandled: boolean): void {
    if (seat) this.context.endpoint.listen(seatTopic(this.spec.name, seat.token), isHandled, this);
  }

  #reviewShard(shard: number, seat: Hold): void {
    const place = this.placeOf(shard);
    const token = place?.seat === seat.token && place.holder === this.context.self.id ? place.token : 0;
    const run = this.runs.get(shard);
    if (this.#yielded.get(shard) !== token) this.#yielded.delete(shard);
    // Only a recovery takes a shard from a seat that has not yielded it.
    if ((this.#owned.get(shard)?.token ?? token) !== token) {
      this.#disown(shard, 'lost');
      run?.lose({
        code: 'LEASE_LOST',
        message: `The quorum no longer knows of this shard of ${quote(this.spec.name)}.`,
      });
    }
    if (token === 0 || this.#yielded.has(shard)) return;
    const reason = seat.reasonToYield ?? (place?.isMoving ? MOVING : undefined);
    if (!reason) {
      if (!run && !this.#owned.get(shard)?.restart) this.#take(shard, token, seat);
    } else if (run?.token === token) {
      run.askToYield(reason);
    } else {
      this.#disown(shard, 'released');
      this.#yielded.set(shard, token);
      this.#untold.add(shard);
    }
  }

  #take(shard: number, token: number, seat: Hold): void {
    if (!this.#owned.has(shard)) {
      this.#owned.set(shard, { token, failures: 0, restart: undefined });
      this.#emit(shard, token, 'granted');
    }
    this.start(seat, { token, shard });
  }

  #disown(shard: number, reason: LeaseEvent['reason']): void {
    const owned = this.#owned.get(shard);
    owned?.restart?.cancel();
    if (owned && this.#owned.delete(shard)) this.#emit(shard, owned.token, reason);
  }

  #emit(shard: number, token: number, reason: LeaseEvent['reason']): void {
    this.context.perform({ type: 'emit', event: { event: 'lease', name: this.spec.name, shard, token, reason } });
  }

  #sync(): void {
    const { name: group, count, weight } = this.spec;
    const yielded: [number, number][] = [];
    for (const shard of this.#untold) {
      const token = this.#yielded.get(shard);
      this.#untold.delete(shard);
      if (token && yielded.push([shard, token]) === SHARDS_PER_MESSAGE) break;
    }
    const seat = {
      seat: this.#seat?.token ?? 0,
      isLeaving: this.#isLeaving,
      isOwner: weight > 0 && !this.reasonToIdle,
    };
    this.#isSyncing = true;
    this.#isSyncDue = false;
    this.context.ask<ShardPage>(
      { type: 'syncShards', group, count, since: this.#feed.version, ...seat, yielded },
      (outcome) => this.#synced(outcome),
    );
  }

  #synced(outcome: Outcome<ShardPage>): void {
    if (this.isOver) return;
    const isPassing = 'failure' in outcome && PASSING.includes(outcome.failure.code);
    this.#isSyncing = false;
    this.#poll?.cancel();
    this.#poll = this.context.after(isPassing ? this.backoffMs(0) : jitter(this.context.random, POLL_MS), () =>
      this.askAgain(),
    );
    if ('value' in outcome) {
      this.refusal = undefined;
      this.read(outcome.value);
    } else if (!isPassing) {
      this.#refuse(outcome.failure);
    }
  }

  /** It goes on asking, so that it starts once the cause is gone. */
  #refuse(failure: Failure): void {
    const { code, message } = failure;
    if (message !== this.refusal?.message) {
      if (code === 'SHARD_COUNT_MISMATCH') this.warn(code, message);
      else this.warnOfRefusal(failure);
    }
    this.refusal = failure;
    this.#accept(failure);
    this.#requests.abortAll(failure);
    this.askToYield(failure);
  }

  #accept(failure: Failure | undefined): void {
    this.#isAccepted = failure === undefined;
    this.context.perform({ type: 'accepted', job: this.id, failure });
  }
}
