import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { eventually, throughout } from '../../support/eventually.js';
import { LONG } from '../../support/quorum.js';
import type { Stage } from './stage.js';

const PATIENT = { timeoutMs: 60_000 };

export function requestTests(stage: Stage) {
  describe.concurrent('in a group of its own', () => {
    test('waits for an owner, and reaches it from any process', async () => {
      await using router = stage.a.shards('asked', { count: 4 });
      const early = router.request('lobby', 'early', PATIENT);
      const handle = (body, { key, shard, token, from, isValid }) => [body, key, shard, token, from, isValid()];
      await using owner = stage.b.shards('asked', { count: 4, handle, ...LONG });
      const answers = [await early, await owner.request('lobby', 'own', PATIENT)];
      const place = ['lobby', router.shardOf('lobby'), router.ownerOf('lobby').token];
      expect(answers).toEqual([
        ['early', ...place, 'a', true],
        ['own', ...place, 'b', true],
      ]);
      await expect(router.request('x'.repeat(4097))).rejects.toMatchObject({
        code: 'LIMIT_EXCEEDED',
        mayHaveRun: false,
      });
    });

    test('says so if the owner has no handler, or the group has stopped here', async () => {
      const group = stage.a.shards('unhandled', { count: 1, run: ({ signal }) => once(signal, 'abort'), ...LONG });
      await expect(group.request('key', null, PATIENT)).rejects.toMatchObject({
        code: 'NO_HANDLER',
        mayHaveRun: false,
      });
      await group.stop();
      await expect(group.request('key')).rejects.toMatchObject({ code: 'STOPPED', mayHaveRun: false });
    });

    test('is finished before the shard’s run is asked to end, and the next waits for the new owner', async () => {
      const steps = [];
      const finish = new AbortController();
      const on = (node) =>
        node.shards('drained', {
          count: 1,
          ...LONG,
          drainTimeoutMs: 600_000,
          run: ({ signal }) => once(signal, 'abort').then(() => steps.push(`${node.id} saves`)),
          async handle(body, { signal }) {
            steps.push(`${node.id} begins ${body}`);
            if (!finish.signal.aborted) await once(finish.signal, 'abort');
            return signal.aborted;
          },
        });
      const old = on(stage.a);
      const first = old.request('key', 1, PATIENT);
      await eventually(() => expect(steps).toHaveLength(1));
      await using heir = on(stage.b);
      const stopping = old.stop();
      const second = heir.request('key', 2, PATIENT);
      await throughout(300, () => expect(steps).toHaveLength(1));

      finish.abort();
      expect(await Promise.all([first, second, stopping])).toEqual([false, false, undefined]);
      expect(steps).toEqual(['a begins 1', 'a saves', 'b begins 2']);
    });

    test('may ask its own shard in the middle of a move', async () => {
      let stopping: Promise<void>;
      const on = (node) => {
        const group = node.shards('nested', {
          count: 1,
          ...LONG,
          drainTimeoutMs: 20_000,
          handle(isOuter) {
            if (!isOuter) return node.id;
            stopping = group.stop();
            return group.request('inner', false, PATIENT);
          },
        });
        return group;
      };
      const old = on(stage.a);
      await old.request('key', false, PATIENT);
      await using heir = on(stage.b);
      expect(await heir.request('outer', true, PATIENT)).toBe('a');
      await stopping;
    });

    test('is handled once, and never fails, while its owners are replaced under load', async () => {
      const handled = [];
      const handle = (n) => sleep(n % 5).then(() => handled.push(n));
      const own = (node) => node.shards('rolled', { count: 8, handle, ...LONG });
      await using router = stage.a.shards('rolled', { count: 8 });
      let owner = own(stage.a);
      let [sent, isOver] = [0, false];
      const users = Array.from({ length: 16 }, async () => {
        while (!isOver) await router.request(`key ${sent}`, sent++, PATIENT);
      });
      for (const node of [stage.b, stage.a, stage.b]) {
        const { length } = handled;
        await eventually(() => expect(handled.length).toBeGreaterThan(length + 100));
        const old = owner;
        owner = own(node);
        await old.stop();
      }
      isOver = true;
      await Promise.all(users).finally(() => owner.stop());
      expect(handled.sort((x, y) => x - y)).toEqual(Array.from({ length: sent }, (_, n) => n));
    });
  });
}
