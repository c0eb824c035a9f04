import { once } from 'node:events';
import { type JobTerms, stoppable, type Work } from '../actors/work/jobs.js';
import type { RunnerActor } from '../actors/work/runner-actor.js';
import { type Failure, ForgeError } from '../protocol/core/errors.js';
import { refuseIf } from '../protocol/core/limits.js';
import { byteLength } from '../protocol/core/text.js';
import { MAX_KEY_BYTES } from '../protocol/messaging/packets.js';
import { MAX_SHARDS, shardOf } from '../protocol/shards/operations.js';
import type { RunView, ShardsSpec } from '../protocol/work/io.js';
import type { Shards } from '../protocol/work/shards.js';
import { requestTerms, sending } from './message-methods.js';
import type { ShardGroup, ShardsOptions } from './work.js';

/** This process's part in a group, from terms that have been checked. */
export function openGroup(
  runner: RunnerActor,
  terms: Omit<JobTerms<ShardsSpec>, 'kind'>,
  users: Pick<ShardsOptions, 'run' | 'handle'>,
): ShardGroup {
  const { name, count } = terms;
  if (count > MAX_SHARDS)
    throw new ForgeError(
      'LIMIT_EXCEEDED',
      `A group has at most ${MAX_SHARDS} shards. Lower "count": a shard can hold any number of keys.`,
    );
  const hasHandler = users.handle !== undefined;
  const work: Work = (context, { shard = 0 }) =>
    users.run ? users.run({ ...context, shard }) : once(context.signal, 'abort');
  const acceptance = new Acceptance();
  const spec = { ...terms, kind: 'shards', hasHandler, weight: users.run || hasHandler ? terms.weight : 0 } as const;
  const job = runner.jobs.open(spec, work, (failure) => acceptance.settle(failure));
  const group = job.state as Shards;

  runner.handlers.ofGroups.set(group.id, (body, call) => {
    const { member: from = '', key = '', shard = 0 } = call.delivery.request;
    const run = call.run as RunView;
    return users.handle?.(body, {
      from,
      key,
      shard,
      token: run.token,
      isValid: () => runner.clock.nowMs < run.validUntilMs,
      get signal() {
        return call.signal;
      },
    });
  });
  void job.stopped.then((reason) => {
    acceptance.settle(reason);
    runner.handlers.ofGroups.delete(group.id);
  });

  const shardOfKey = (key: string): number => {
    refuseIf('The key', typeof key === 'string' ? undefined : 'must be text');
    // With the wrong count, any answer would be wrong.
    if (group.refusal?.code === 'SHARD_COUNT_MISMATCH') throw ForgeError.from(group.refusal);
    return shardOf(key, count);
  };
  return {
    ...stoppable(job),
    shardOf: shardOfKey,
    ownerOf(key) {
      const place = group.placeOf(shardOfKey(key));
      return place?.seat ? { id: place.holder, token: place.token } : undefined;
    },
    owned: () => group.owned(runner.clock.nowMs),
    ready: () => acceptance.latest(),
    request: (key, body, options) =>
      sending(() => {
        const shard = shardOfKey(key);
        if (byteLength(key) > MAX_KEY_BYTES)
          throw new ForgeError(
            'LIMIT_EXCEEDED',
            `The key of a request may take ${MAX_KEY_BYTES} bytes at most. Shorten it.`,
          );
        return runner.messages.request({ topic: name, job: group.id, key, shard, ...requestTerms(options) }, body);
      }),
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
