import { AsyncLocalStorage } from 'node:async_hooks';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { eventually, throughout } from '../../support/eventually.js';
import { LONG } from '../../support/quorum.js';
import type { Stage } from './stage.js';

/** Work that lasts until it is asked to end, and a list of its calls. */
export function recorded(drain = async () => undefined) {
  const calls = [];
  const on = (id: string) => async (context) => {
    calls.push({ id, ...context });
    await once(context.signal, 'abort');
    await drain();
  };
  const valid = () => calls.filter(({ isValid }) => isValid());
  const runsOn = (...ids: string[]) =>
    eventually(() =>
      expect(
        valid()
          .map(({ id }) => id)
          .sort(),
      ).toEqual(ids),
    );
  return { calls, on, valid, runsOn };
}

export function workTests(stage: Stage) {
  describe.concurrent('on a name of its own', () => {
    test('a try gives a lease or null, and leaves no waiter', async () => {
      const lease = await stage.a.tryAcquireLease('tried', LONG);
      expect([lease.isValid(), await stage.b.tryAcquireLease('tried'), await stage.a.tryAcquireLease('tried')]).toEqual(
        [true, null, null],
      );
      expect(await stage.b.quorum.lease('tried')).toMatchObject({
        held: { holder: 'a', token: lease.token },
        waiters: [],
      });
      await lease.release();
      await using next = await stage.b.tryAcquireLease('tried');
      expect(next.token).toBeGreaterThan(lease.token);
    });

    test('withLease runs one at a time, in its caller’s context, and settles as its work does', async () => {
      const storage = new AsyncLocalStorage();
      let inside = 0;
      const work = async ({ isValid }) => {
        inside++;
        await sleep(5);
        return [storage.getStore(), inside--, isValid()];
      };
      const results = [stage.a, stage.b, stage.a].map((node, n) =>
        storage.run(n, () => node.withLease('with', work, LONG)),
      );
      expect(await Promise.all(results)).toEqual([0, 1, 2].map((n) => [n, 1, true]));
      await expect(stage.a.withLease('with', () => JSON.parse('{'), LONG)).rejects.toThrow(SyntaxError);
      expect((await stage.b.quorum.lease('with')).held).toBeNull();
    });

    test('the signal of withLease ends its wait, or asks its work to yield', async () => {
      const [holding, waiting] = [new AbortController(), new AbortController()];
      const { calls, on, runsOn } = recorded();
      const holder = stage.a.withLease('aborted', on('a'), { ...LONG, signal: holding.signal });
      await runsOn('a');
      const waiter = stage.b.withLease('aborted', on('b'), { signal: waiting.signal });
      waiting.abort('enough');
      await expect(waiter).rejects.toBe('enough');
      holding.abort('over');
      await holder;
      expect(calls.map(({ signal }) => signal.reason)).toEqual(['over']);
    });

    test('watchLease gives the present holder, then each change', async () => {
      const first = await stage.a.acquireLease('watched', LONG);
      const watching = new AbortController();
      const holders = stage.b.watchLease('watched', { signal: watching.signal });
      expect((await holders.next()).value).toEqual({ holder: 'a', token: first.token });
      await first.release();
      expect((await holders.next()).value).toBeNull();
      await using second = await stage.b.acquireLease('watched');
      expect((await holders.next()).value).toEqual({ holder: 'b', token: second.token });
      const pending = holders.next();
      watching.abort('enough');
      await expect(pending).rejects.toBe('enough');
    });

    test('a node that stops lets its singleton finish its step before another starts', async () => {
      const node = await stage.member('stopping');
      const events = [];
      let finishStep: () => void;
      const step = new Promise<void>((resolve) => {
        finishStep = resolve;
      });
      const { calls, on, runsOn } = recorded(() => step);
      node.on('lease', (event) => events.push(event));
      node.singleton('billing', on('stopping'), LONG);
      await runsOn('stopping');
      await using _ = stage.b.singleton('billing', on('b'), LONG);

      const leaving = node.leave();
      await eventually(() => expect(calls[0].signal.reason?.code).toBe('STOPPED'));
      await throughout(900, () => expect(calls.map(({ isValid }) => isValid())).toEqual([true]));
      finishStep();
      await Promise.all([leaving, runsOn('b')]);
      const { token } = calls[0];
      expect(calls[1].token).toBeGreaterThan(token);
      expect(events).toEqual(
        ['granted', 'released'].map((reason) => ({ event: 'lease', name: 'billing', token, reason })),
      );
    });

    test('each tick runs on one node, with a rising token, and goes on when that node gives it up', async () => {
      const ticks = [];
      const jobs = new Map(
        [stage.a, stage.b].map((node) => [
          node.id,
          node.every('report', '200ms', (tick) => ticks.push({ ...tick, id: node.id, atMs: Date.now() })),
        ]),
      );
      await eventually(() => expect(ticks.length).toBeGreaterThan(2));
      await jobs.get(ticks.at(-1).id).stop();
      await eventually(() => expect(new Set(ticks.map(({ id }) => id)).size).toBe(2));
      await Promise.all([...jobs.values()].map((job) => job.stop()));

      for (const [at, { tickMs, token, atMs }] of ticks.entries()) {
        expect([tickMs % 200, tickMs <= atMs + 1]).toEqual([0, true]);
        expect([tickMs > (ticks[at - 1]?.tickMs ?? 0), token > (ticks[at - 1]?.token ?? 0)]).toEqual([true, true]);
      }
      await stage.a.quorum.dropSchedule('report');
      await expect(stage.a.quorum.dropSchedule('report')).rejects.toMatchObject({ code: 'NOT_FOUND' });
    });

    test('shards are shared out, a router finds their owners, and they move when one stops', async () => {
      const { calls, on, valid, runsOn } = recorded();
      const [a, b] = [stage.a, stage.b].map((node) => node.shards('rooms', { count: 4, run: on(node.id), ...LONG }));
      const router = stage.b.shards('rooms', { count: 4 });
      await Promise.all([router.ready(), runsOn('a', 'a', 'b', 'b')]);
      const ownerIsKnown = () => {
        const { id, token } = valid().find(({ shard }) => shard === router.shardOf('lobby'));
        expect(router.ownerOf('lobby')).toEqual({ id, token });
      };
      await eventually(ownerIsKnown);
      expect([[...a.owned(), ...b.owned()].sort(), router.owned()]).toEqual([[0, 1, 2, 3], []]);

      const { length } = calls;
      await a.stop();
      await runsOn('b', 'b', 'b', 'b');
      expect([calls.length - length, a.owned(), b.owned()]).toEqual([2, [], [0, 1, 2, 3]]);
      await b.stop();
      await eventually(() => expect(router.ownerOf('lobby')).toBeUndefined());
      await router.stop();
    });

    test('another count is a coded error, until the group is dropped', async () => {
      const { on, runsOn } = recorded();
      const warnings = [];
      stage.b.on('warning', ({ code }) => warnings.push(code));
      const old = stage.a.shards('counted', { count: 1, run: on('a') });
      await runsOn('a');
      await using other = stage.b.shards('counted', { count: 2, run: on('b') });
      const mismatch = expect.objectContaining({
        code: 'SHARD_COUNT_MISMATCH',
        message: expect.stringContaining('shards drop counted'),
      });
      await expect(other.ready()).rejects.toEqual(mismatch);
      expect(() => other.ownerOf('key')).toThrow(mismatch);
      expect(warnings).toContain('SHARD_COUNT_MISMATCH');
      await expect(stage.b.quorum.dropGroup('counted')).rejects.toMatchObject({ code: 'STILL_IN_USE' });

      await old.stop();
      await stage.b.quorum.dropGroup('counted');
      await runsOn('b', 'b');
      await other.ready();
    });

    test('with releaseOnCrash, the work of a killed process moves long before its ttl', async () => {
      const options = { ...LONG, releaseOnCrash: true };
      const program = stage.sandbox.script(`${await stage.scriptOf('crashing')}
        const run = () => new Promise(() => console.log('running'));
        node.singleton('crashed', run, ${JSON.stringify(options)});
        node.shards('crashed', { count: 1, run, ...${JSON.stringify(options)} });`);
      await program.printed('running\nrunning');
      await eventually(async () =>
        expect((await stage.a.explain('crashing')).watchers.filter(({ sees }) => !sees?.samples)).toEqual([]),
      );
      const { on, runsOn } = recorded();
      await using _singleton = stage.a.singleton('crashed', on('singleton'), options);
      await using _shards = stage.a.shards('crashed', { count: 1, run: on('shard'), ...options });
      await program.end('SIGKILL');
      await runsOn('shard', 'singleton');
      expect((await stage.a.quorum.lease('crashed')).past).toMatchObject([
        { holder: 'crashing', reason: stage.isConnected ? 'released' : 'crashed' },
      ]);
    });
  });
}
