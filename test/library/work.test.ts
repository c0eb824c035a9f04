import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { sharedSandbox, test } from '../support/sandbox.js';

const shared = sharedSandbox();
const quorum = { voters: ['a'] };
const soleVoter = shared.node({ id: 'a', dataDir: shared.dir, quorum });
const work = () => undefined;

const startOf = (settings: object) => `import { startNode } from 'forge-cluster';
  const node = await startNode(${JSON.stringify(settings)});`;
const aloneIn = (sandbox) => startOf({ ...sandbox.defaults, id: 'a', dataDir: sandbox.dir, quorum });

test.for([
  [(node) => node.singleton('', work), 'name'],
  [(node) => node.singleton('a\nb', work), 'control'],
  [(node) => node.singleton('job'), 'must be a function'],
  [(node) => node.singleton('job', work, { ttl: 1 }), 'ttlMs'],
  [(node) => node.singleton('job', work, { ttlMs: 1 }), 'ttl'],
  [(node) => node.singleton('job', work, { drainTimeoutMs: -1 }), 'drainTimeoutMs'],
  [(node) => node.singleton('job', work, { tags: { a: {} } }), 'text'],
  [(node) => node.every('job', work), 'schedule'],
  [(node) => node.every('job', '* *', work), 'cron'],
  [(node) => node.shards('job'), 'count'],
  [(node) => node.shards('job', { count: 0 }), 'at least 1'],
  [(node) => node.shards('job', { count: 1.5 }), 'whole'],
  [(node) => node.shards('job', { count: 1, weight: 0, run: work }), 'weight'],
  [(node) => node.shards('job', { count: 16_385 }), '16384', 'LIMIT_EXCEEDED'],
  [(node) => node.watchLease(7), 'text'],
])('%s throws at the call', async ([call, says, code = 'INVALID_ARGUMENT']) => {
  const node = await soleVoter;
  expect(() => call(node)).toThrow(expect.objectContaining({ code, message: expect.stringContaining(says) }));
});

test('a thousand singletons run, and one more is refused', async () => {
  const node = await soleVoter;
  const running = new Set();
  const jobs = Array.from({ length: 1000 }, (_, n) =>
    node.singleton(
      `job ${n}`,
      ({ signal }) => new Promise((resolve) => running.add(n) && signal.addEventListener('abort', resolve)),
    ),
  );
  expect(() => node.singleton('extra', work)).toThrow(expect.objectContaining({ code: 'LIMIT_EXCEEDED' }));
  await expect.poll(() => running.size).toBe(1000);
  await Promise.all(jobs.map((job) => job.stop()));
  await expect.poll(() => node.quorum.leases()).toEqual([]);
});

test('work needs a quorum, and a node that runs', async ({ sandbox }) => {
  const node = await sandbox.node({ id: 'plain' });
  expect(() => node.singleton('job', work)).toThrow(expect.objectContaining({ code: 'QUORUM_OFF' }));
  await node.stop();
  await expect(node.withLease('job', work)).rejects.toMatchObject({ code: 'STOPPED' });
});

test('withLease starts on a node that is not ready, and a singleton waits until it is', async ({ sandbox }) => {
  const node = await sandbox.node({ id: 'a', dataDir: sandbox.dir, quorum });
  const order = [];
  await node.setReady(false);
  node.singleton(
    'job',
    ({ signal }) => new Promise((resolve) => order.push('singleton') && signal.addEventListener('abort', resolve)),
  );
  await node.withLease('migrate', () => order.push('migration'));
  await node.setReady(true);
  await expect.poll(() => order).toEqual(['migration', 'singleton']);
});

test('work that a stop drains may take a lock, but start no job', async ({ sandbox }) => {
  const node = await sandbox.node({ id: 'a', dataDir: sandbox.dir, quorum });
  const flushed = new Promise((resolve) => {
    node.singleton('job', async ({ signal }) => {
      void node.stop();
      await once(signal, 'abort');
      resolve(await node.withLease('flush', async () => node.singleton('late', work)).catch((error) => error));
    });
  });
  const events = [];
  node.on('lease', ({ name, reason }) => events.push(`${name} ${reason}`));
  expect(await flushed).toMatchObject({ code: 'STOPPED' });
  await node.stop();
  expect(events).toEqual(['job granted', 'flush granted', 'flush released', 'job released']);
});

test('an error in a drain is a warning, and an abort is none', async () => {
  const node = await soleVoter;
  const [warnings, started] = [[], []];
  const drains = {
    saving: ({ signal }) => once(signal, 'abort').then(() => Promise.reject(new Error('not saved'))),
    sleeping: ({ signal }) => sleep(60_000, undefined, { signal }),
    checking: ({ signal }) => once(signal, 'abort').then(() => signal.throwIfAborted()),
  };
  node.on('warning', ({ code, message }) => code === 'WORK_FAILED' && warnings.push(message));
  const jobs = Object.entries(drains).map(([name, run]) =>
    node.singleton(name, (context) => started.push(name) && run(context)),
  );
  await expect.poll(() => started.length).toBe(3);
  await Promise.all(jobs.map((job) => job.stop()));
  expect(warnings).toEqual(['The singleton "saving" was ending, and failed: not saved.']);
});

test('a watch can be ended while it waits', async () => {
  const holders = (await soleVoter).watchLease('quiet');
  await holders.next();
  expect((await Promise.all([holders.next(), holders.return()])).map(({ done }) => done)).toEqual([true, true]);
});

test('whatever work throws is a warning, and after a stop the process exits by itself', async ({ sandbox }) => {
  const program = sandbox.script(`${aloneIn(sandbox)}
    const calls = new Map();
    const failing = (name, thrown) => () => {
      calls.set(name, (calls.get(name) ?? 0) + 1);
      if (calls.size === 3 && Math.min(...calls.values()) > 1) node.stop();
      throw thrown;
    };
    node.singleton('one', failing('one', new Error('no database')));
    node.every('two', 100, failing('two', Object.create(null)));
    node.shards('three', { count: 1, run: failing('three', undefined) });
    node.singleton('deaf', () => new Promise(() => {}), { drainTimeoutMs: 50 });
    node.withLease('deaf', () => {}).catch(({ code }) => console.log(code));
    for await (const holder of node.watchLease('nobody')) console.log(holder);`);
  const { code, stdout, stderr } = await program.exited;
  expect([code, stdout]).toEqual([0, 'null\nSTOPPED\n']);
  for (const says of ['"one" failed: no database', '"two" failed', 'Shard 0 of "three" failed', 'DRAIN_TIMED_OUT'])
    expect(stderr).toContain(says);
});
