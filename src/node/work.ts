import type { MessageContext } from '../actors/messaging/handlers.js';
import type { Lease, LeaseOptions } from '../actors/work/claims.js';
import type { WorkContext } from '../actors/work/jobs.js';
import type { Tags } from '../protocol/core/limits.js';
import type { LeaseHolder } from '../protocol/work/io.js';
import type { RequestOptions } from './messages.js';

export interface WaitOptions {
  /** Ends the wait, which then rejects with the signal's reason. */
  readonly signal?: AbortSignal;
}

/** What every kind of work takes. */
export interface WorkOptions extends Pick<LeaseOptions, 'ttlMs' | 'releaseOnCrash'> {
  /** How long work that is asked to yield keeps its lease, at most. Default: 10,000. */
  readonly drainTimeoutMs?: number;
}

export interface WithLeaseOptions extends WorkOptions {
  /** Ends the wait. Once the work has begun, it asks the work to yield. */
  readonly signal?: AbortSignal;
}

export interface SingletonOptions extends WorkOptions {
  /** This process runs it only while its node has all of these. */
  readonly tags?: Tags;
}

export interface ScheduleOptions extends SingletonOptions {
  /** For a cron expression: a name such as `Europe/Berlin`. Default: UTC, whatever the host's is. */
  readonly timezone?: string;
}

export interface TickContext extends WorkContext {
  /** When the tick was due, as a Unix time in ms. */
  readonly tickMs: number;
}

export interface ShardContext extends WorkContext {
  /** From 0 to `count - 1`. */
  readonly shard: number;
}

/** What a shard's handler is given. Its signal also aborts if the lease is lost, but not for a move, which waits for it. */
export interface ShardRequestContext extends MessageContext, Omit<ShardContext, 'signal'> {
  readonly key: string;
}

export interface ShardsOptions<Body = unknown> extends SingletonOptions {
  /** From 1 to 16,384, and the same in every process. */
  readonly count: number;
  /** This process's share, beside the others'. Default: 1. */
  readonly weight?: number;
  /** Runs while this process owns the shard, and should end when its signal aborts. */
  run?(context: ShardContext): unknown;
  /** Answers the requests to the shards that this process owns. With neither this nor `run`, this process only routes. */
  handle?(body: Body, context: ShardRequestContext): unknown;
}

/** A singleton or a schedule, in this process. */
export interface Job extends AsyncDisposable {
  /** Asks its work here to yield, and resolves once that has ended and may run elsewhere. It never rejects. */
  stop(): Promise<void>;
}

export interface ShardOwner {
  /** The id of its member. */
  readonly id: string;
  readonly token: number;
}

/** A group of shards, in this process. */
export interface ShardGroup extends Job {
  /** The shard of a key. It depends only on the key and the count, in every version. */
  shardOf(key: string): number;
  /** Who owns a key's shard, as far as this process has heard. It is for routing: only `isValid()` is a guarantee. */
  ownerOf(key: string): ShardOwner | undefined;
  /** The shards that this process owns, in order. */
  owned(): number[];
  /** Resolves once this process has read the group's table. Rejects if the quorum refuses it, as for a wrong count. */
  ready(): Promise<void>;
  /** Asks the valid owner of a key's shard, at most once. It waits while the shard moves, or has no owner. */
  request<Value = unknown>(key: string, body?: unknown, options?: RequestOptions): Promise<Value>;
}

/** The ways to give work exactly one owner. Each needs a quorum. */
export interface WorkMethods {
  /**
   * Waits, through elections and outages, until this node holds the lease on a name.
   *
   * @example
   * const lease = await node.acquireLease('scheduler', { ttlMs: 5000 });
   * while (lease.isValid()) await store.write(await nextJob(), lease.token);
   */
  acquireLease(name: string, options?: LeaseOptions): Promise<Lease>;
  /** Resolves with null if the lease is held, or this node is cordoned. Rejects with `NO_QUORUM` if it cannot tell. */
  tryAcquireLease(name: string, options?: LeaseOptions): Promise<Lease | null>;
  /** Waits for the lease, runs the work once, and releases it. It settles as the work does. */
  withLease<Value>(
    name: string,
    work: (context: WorkContext) => Value,
    options?: WithLeaseOptions,
  ): Promise<Awaited<Value>>;
  /** The holder of a lease, or null while it is free: the present one, then each change. It ends when the node stops. */
  watchLease(name: string, options?: WaitOptions): AsyncIterableIterator<LeaseHolder | null>;
  /**
   * Keeps the work running in one of the processes that make this call.
   *
   * @example
   * node.singleton('billing', async ({ token, signal }) => {
   *   while (!signal.aborted) await bill(token);
   * });
   */
  singleton(name: string, work: (context: WorkContext) => unknown, options?: SingletonOptions): Job;
  /**
   * Runs each tick at most once in the cluster. The schedule is a cron expression, a duration, or a number of ms.
   *
   * @example
   * node.every('report', '0 6 * * 1-5', ({ tickMs }) => sendReport(tickMs), { timezone: 'Europe/Berlin' });
   */
  every(
    name: string,
    schedule: string | number,
    work: (context: TickContext) => unknown,
    options?: ScheduleOptions,
  ): Job;
  /**
   * Shares a fixed number of shards among the processes that make this call.
   *
   * @example
   * const rooms = node.shards('rooms', { count: 64, run: ({ shard, token, signal }) => serve(shard, token, signal) });
   */
  shards<Body = unknown>(name: string, options: ShardsOptions<Body>): ShardGroup;
}
