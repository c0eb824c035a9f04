import { AsyncResource } from 'node:async_hooks';
import { addAbortListener } from 'node:events';
import * as v from 'valibot';
import { leaseClock } from '../actors/runtime/clocks.js';
import type { OpenJob, WorkContext } from '../actors/work/jobs.js';
import type { RunnerActor } from '../actors/work/runner-actor.js';
import { type Failure, ForgeError } from '../protocol/core/errors.js';
import { refuseIf } from '../protocol/core/limits.js';
import { name as anyName, argument, only, tags } from '../protocol/core/schemas.js';
import { MAX_SHARDS, MAX_WEIGHT, MIN_WEIGHT, shardOf } from '../protocol/shards/operations.js';
import type { Shards } from '../protocol/work/shards.js';
import { optionsOf, signal } from './options.js';
import { timetableOf } from './timetable.js';
import type { Job, ShardGroup, WithLeaseOptions, WorkMethods } from './work.js';

const MAX_DRAIN_TIMEOUT_MS = 86_400_000;
const STOPPED: Failure = { code: 'STOPPED', message: 'This job was stopped, so its work is to end.' };

const within = (min: number, max: number): v.GenericSchema<number> =>
  v.pipe(v.number(), v.minValue(min), v.maxValue(max));
const aFunction = v.custom<never>((value) => typeof value === 'function', 'must be a function');
const lease = { ttlMs: v.optional(v.number()), releaseOnCrash: v.optional(v.boolean()) };
const work = { ...lease, drainTimeoutMs: v.optional(within(0, MAX_DRAIN_TIMEOUT_MS)) };
const standing = { ...work, tags: v.optional(tags) };
const OPTIONS = {
  lease: only({ ...lease, signal }),
  withLease: only({ ...work, signal }),
  watch: only({ signal }),
  singleton: only(standing),
  every: only({ ...standing, timezone: v.optional(v.string()) }),
  shards: only({
    ...standing,
    count: v.pipe(v.number(), v.integer(), v.minValue(1)),
    weight: v.optional(within(MIN_WEIGHT, MAX_WEIGHT), 1),
    run: v.optional(aFunction),
  }),
};
const aSchedule = v.union([v.string(), v.number()], 'must be text or a number');

const nameOf = (name: unknown): string => argument('The name', v.string(), name);

/** Checks what a program passes, and hands it to the runner, which `runner` gives unless the node cannot have one. */
export function workMethods(runner: (isForLock?: boolean) => RunnerActor): WorkMethods {
  return {
    acquireLease: async (name, options) =>
      runner(true).claims.open(nameOf(name), optionsOf(OPTIONS.lease, options)).granted,

    async tryAcquireLease(name, options) {
      const claim = runner(true).claims.open(nameOf(name), { ...optionsOf(OPTIONS.lease, options), isTry: true });
      return claim.granted.catch((error) => {
        if (error instanceof ForgeError && error.code === 'LEASE_HELD' && error !== options?.signal?.reason)
          return null;
        throw error;
      });
    },

    async withLease<Value>(
      name: string,
      task: (context: WorkContext) => Value,
      options?: WithLeaseOptions,
    ): Promise<Awaited<Value>> {
      const { signal: abort, ...terms } = optionsOf(OPTIONS.withLease, options);
      argument('The work', aFunction, task);
      abort?.throwIfAborted();
      let result: Promise<Value> | undefined;
      // In the caller's async context, as if it had been awaited here.
      const once = AsyncResource.bind((context: WorkContext) => {
        result = (async () => task(context))();
        return result;
      });
      const job = runner(true).jobs.open({ ...terms, kind: 'task', name: nameOf(name) }, once);
      const listener = abort && addAbortListener(abort, () => job.stop(STOPPED, abort.reason));
      const reason = await job.stopped;
      listener?.[Symbol.dispose]();
      if (!result) throw abort?.aborted ? abort.reason : ForgeError.from(reason);
      return await result;
    },

    watchLease: (name, options) =>
      runner().watches.follow(argument('The name', anyName, name), optionsOf(OPTIONS.watch, options).signal),

    singleton(name, task, options) {
      const terms = { ...optionsOf(OPTIONS.singleton, options), name: nameOf(name) };
      argument('The work', aFunction, task);
      return stoppable(runner().jobs.open({ ...terms, kind: 'singleton' }, (context) => task(context)));
    },

    every(name, schedule, task, options) {
      const { timezone, ...terms } = optionsOf(OPTIONS.every, options);
      const nextTick = timetableOf(argument('The schedule', aSchedule, schedule), timezone);
      argument('The work', aFunction, task);
      const spec = { ...terms, kind: 'schedule', name: nameOf(name), nextTick } as const;
      return stoppable(runner().jobs.open(spec, (context, { tickMs = 0 }) => task({ ...context, tickMs })));
    },

    shards(name, options) {
      const { run, weight, ...terms } = optionsOf(OPTIONS.shards, options);
      if (terms.count > MAX_SHARDS)
        throw new ForgeError(
          'LIMIT_EXCEEDED',
          `A group has at most ${MAX_SHARDS} shards. Lower "count": a shard can hold any number of keys.`,
        );
      const acceptance = new Acceptance();
      const job = runner().jobs.open(
        { ...terms, kind: 'shards', name: nameOf(name), weight: run ? weight : 0 },
        (context, { shard = 0 }) => options.run?.({ ...context, shard }),
        (failure) => acceptance.settle(failure),
      );
      void job.stopped.then((reason) => acceptance.settle(reason));
      return groupOf(job, acceptance);
    },
  };
}

function stoppable(job: OpenJob): Job {
  const stop = (): Promise<void> => job.stop(STOPPED);
  return { stop, [Symbol.asyncDispose]: stop };
}

function groupOf(job: OpenJob, acceptance: Acceptance): ShardGroup {
  const group = job.state as Shards;
  const shardOfKey = (key: string): number => {
    refuseIf('The key', typeof key === 'string' ? undefined : 'must be text');
    // With the wrong count, any answer would be wrong.
    if (group.refusal?.code === 'SHARD_COUNT_MISMATCH') throw ForgeError.from(group.refusal);
    return shardOf(key, group.spec.count);
  };
  return {
    ...stoppable(job),
    shardOf: shardOfKey,
    ownerOf(key) {
      const place = group.placeOf(shardOfKey(key));
      return place?.seat ? { id: place.holder, token: place.token } : undefined;
    },
    owned: () => group.owned(leaseClock.nowMs),
    ready: () => acceptance.latest(),
  };
}

/** The quorum's last word on a group. It holds no rejected promise, so none goes unhandled. */
class Acceptance {
  #settle!: () => void;
  readonly #isKnown = new Promise<void>((resolve) => {
    this.#settle = resolve;
  });
  #failure: Failure | undefined;

  settle(failure: Failure | undefined): void {
    this.#failure = failure;
    this.#settle();
  }

  async latest(): Promise<void> {
    await this.#isKnown;
    if (this.#failure) throw ForgeError.from(this.#failure);
  }
}
