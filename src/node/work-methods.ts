import { AsyncResource } from 'node:async_hooks';
import * as v from 'valibot';
import { onAbort } from '../actors/runtime/on-abort.js';
import { STOPPED, stoppable, type WorkContext } from '../actors/work/jobs.js';
import { ForgeError } from '../protocol/core/errors.js';
import { name as anyName, argument, only, tags } from '../protocol/core/schemas.js';
import { MAX_WEIGHT, MIN_WEIGHT } from '../protocol/shards/operations.js';
import { aFunction, optionsOf, signal } from './options.js';
import { openGroup } from './shard-group.js';
import { timetableOf } from './timetable.js';
import type { WithLeaseOptions, WorkMethods } from './work.js';
import type { WorkHost } from './work-host.js';

const MAX_DRAIN_TIMEOUT_MS = 86_400_000;

const within = (min: number, max: number): v.GenericSchema<number> =>
  v.pipe(v.number(), v.minValue(min), v.maxValue(max));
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
    handle: v.optional(aFunction),
  }),
};
const aSchedule = v.union([v.string(), v.number()], 'must be text or a number');

const nameOf = (name: unknown): string => argument('The name', v.string(), name);

/** Checks what a program passes, and hands it to the runner. */
export function workMethods(host: WorkHost): WorkMethods {
  return {
    acquireLease: async (name, options) =>
      host.runner('lock').claims.open(nameOf(name), optionsOf(OPTIONS.lease, options)).granted,

    async tryAcquireLease(name, options) {
      const claim = host.runner('lock').claims.open(nameOf(name), { ...optionsOf(OPTIONS.lease, options), waitMs: 0 });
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
      const job = host.runner('lock').jobs.open({ ...terms, kind: 'task', name: nameOf(name) }, once);
      const forget = abort && onAbort(abort, () => job.stop(STOPPED, abort.reason));
      const reason = await job.stopped;
      forget?.();
      if (!result) throw abort?.aborted ? abort.reason : ForgeError.from(reason);
      return await result;
    },

    watchLease: (name, options) =>
      host.runner('job').watches.follow(argument('The name', anyName, name), optionsOf(OPTIONS.watch, options).signal),

    singleton(name, task, options) {
      const terms = { ...optionsOf(OPTIONS.singleton, options), name: nameOf(name) };
      argument('The work', aFunction, task);
      return stoppable(host.runner('job').jobs.open({ ...terms, kind: 'singleton' }, (context) => task(context)));
    },

    every(name, schedule, task, options) {
      const { timezone, ...terms } = optionsOf(OPTIONS.every, options);
      const nextTick = timetableOf(argument('The schedule', aSchedule, schedule), timezone);
      argument('The work', aFunction, task);
      const spec = { ...terms, kind: 'schedule', name: nameOf(name), nextTick } as const;
      return stoppable(host.runner('job').jobs.open(spec, (context, { tickMs = 0 }) => task({ ...context, tickMs })));
    },

    shards(name, options) {
      const { run: _run, handle: _handle, ...terms } = optionsOf(OPTIONS.shards, options);
      return openGroup(host.runner('job'), { ...terms, name: nameOf(name) }, options);
    },
  };
}
