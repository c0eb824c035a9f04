import type { Failure } from '../core/errors.js';
import type { Tags } from '../core/limits.js';
import type { Reply } from '../core/operations.js';
import type { Random } from '../core/random.js';
import type { Warning } from '../core/warnings.js';
import type { HolderEffect, HolderInput, LeaseEvent } from '../leases/holder.js';
import type { Traits } from '../leases/operations.js';
import type { Call, Endpoint, EndpointEffect, EndpointInput } from '../messaging/endpoint.js';
import type { Reviewable, Turns } from '../messaging/packets.js';
import type { HolderNotice } from '../quorum/io.js';
import type { LeaderCall } from '../quorum/operations.js';

export const DEFAULT_DRAIN_TIMEOUT_MS = 10_000;
/** Singletons, schedules and groups in one process. */
export const MAX_JOBS = 1000;

interface CommonSpec {
  readonly name: string;
  readonly ttlMs: number;
  readonly releaseOnCrash: boolean;
  readonly drainTimeoutMs: number;
  /** It runs only while its node has all of these. */
  readonly tags: Tags;
}

export interface LeaseSpec extends CommonSpec {
  readonly kind: 'task' | 'singleton';
}

export interface ScheduleSpec extends CommonSpec {
  readonly kind: 'schedule';
  /** The first tick after a Unix time. */
  nextTick(afterMs: number): number;
}

export interface ShardsSpec extends CommonSpec {
  readonly kind: 'shards';
  readonly count: number;
  /** Zero in a process that only routes. */
  readonly weight: number;
  readonly hasHandler?: boolean;
}

export type JobSpec = LeaseSpec | ScheduleSpec | ShardsSpec;

/** This process's own member has changed. */
export interface Self {
  readonly type: 'self';
  readonly id: string;
  readonly ready: boolean;
  readonly tags: Tags;
}

/** All that a runner is told unasked. */
export type RunnerNotice = HolderNotice | Self;

/** One call of the users' function, for reading only. */
export interface RunView {
  readonly token: number;
  readonly shard?: number;
  readonly tickMs?: number;
  /** The claim that it runs under. */
  readonly claim: string;
  /** In the past, once it is lost or over. */
  readonly validUntilMs: number;
  /** Why it is to end, once it is. */
  readonly reason: Failure | undefined;
}

/** Who holds a lease or a shard. */
export interface LeaseHolder {
  /** The id of its member. */
  readonly holder: string;
  readonly token: number;
}

/** The host names each job and each watch by an id of its own. */
export type RunnerInput =
  | HolderInput
  | RunnerNotice
  | EndpointInput
  | ({ readonly type: 'requestShard'; readonly job: number } & Call)
  | { readonly type: 'add'; readonly job: number; readonly spec: JobSpec }
  | { readonly type: 'stop'; readonly job: number; readonly reason: Failure }
  /** The users' function has returned, or has thrown this. */
  | { readonly type: 'settled'; readonly run: RunView; readonly error?: string }
  | { readonly type: 'watch'; readonly watch: number; readonly name: string }
  | { readonly type: 'unwatch'; readonly watch: number };

export type JobEffect =
  /** Answer with `settled`. */
  | { readonly type: 'start'; readonly job: number; readonly run: RunView }
  | { readonly type: 'abort'; readonly run: RunView }
  /** The quorum has taken the job on, or has refused it. */
  | { readonly type: 'accepted'; readonly job: number; readonly failure: Failure | undefined }
  /** Its work is over, and the quorum has been told, or could not be. */
  | { readonly type: 'stopped'; readonly job: number; readonly reason: Failure }
  | { readonly type: 'seen'; readonly watch: number; readonly holder: LeaseHolder | null }
  | { readonly type: 'emit'; readonly event: LeaseEvent | Warning };

export type RunnerEffect =
  | Exclude<HolderEffect, { type: 'call' | 'emit' }>
  | { readonly type: 'call'; readonly serial: number; readonly call: LeaderCall }
  | JobEffect
  | EndpointEffect;

/** A job's claim on a lease. */
export interface Hold {
  readonly claim: string;
  /** Zero until it is granted. */
  token: number;
  validUntilMs: number;
  /** Once set, nothing more starts under it, and it is released when its work has ended. */
  reasonToYield: Failure | undefined;
}

/** What hears of a hold's fate. */
export interface HoldOwner extends Reviewable {
  /** Does nothing if that hold is no longer its own. */
  yieldHold(hold: Hold, reason: Failure): void;
  ended(hold: Hold, failure: Failure): void;
  closed(): void;
}

/** What every job may use. */
export interface RunnerContext extends Turns {
  readonly random: Random;
  readonly self: Self;
  readonly endpoint: Endpoint;
  perform(effect: JobEffect): void;
  ask<Result>(call: LeaderCall, reply: Reply<Result>): void;
  acquire(owner: HoldOwner, name: string, ttlMs: number, traits: Traits): Hold;
  release(hold: Hold, failure?: Failure, isLeaving?: boolean): void;
}
