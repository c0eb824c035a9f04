import { once } from 'node:events';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { createTestCluster } from '../../dist/testing.js';

async function create(options = {}) {
  const cluster = await createTestCluster(options);
  onTestFinished(cluster.stop);
  return cluster;
}

/** Runs a singleton on these nodes, and keeps each of its runs. */
function singleton(nodes, options = {}) {
  const runs = [];
  const add = (node) =>
    node.singleton(
      'job',
      (context) => {
        runs.push({ id: node.id, ...context });
        return once(context.signal, 'abort');
      },
      options,
    );
  nodes.forEach(add);
  return { runs, add, owners: () => runs.filter(({ isValid }) => isValid()).map(({ id }) => id) };
}

const others = ({ nodes }, id) => nodes.map((node) => node.id).filter((other) => other !== id);

describe.each([
  ['real timers', () => undefined],
  ['fake timers', () => vi.useFakeTimers()],
  [
    'every timer faked',
    () => vi.useFakeTimers({ toFake: ['setTimeout', 'setImmediate', 'queueMicrotask', 'Date', 'performance'] }),
  ],
])('with %s', (_, setUp) => {
  afterEach(() => void vi.useRealTimers());

  test.for([2, 3, 5])('a singleton on %i nodes moves after a crash, within its ttl and an election', async (nodes) => {
    setUp();
    const cluster = await create({ nodes });
    const { runs, owners } = singleton(cluster.nodes);
    await cluster.advance(100);
    cluster.crash(owners()[0]);
    expect(owners()).toEqual([]);
    await cluster.advance(4000);
    expect(runs).toMatchObject([{ signal: { reason: { code: 'LEASE_LOST' } } }]);
    await cluster.advance(3000);
    expect(owners()).toEqual([runs[1].id]);
    expect(runs[1].token).toBeGreaterThan(runs[0].token);
  });

  test('a call that the test awaits takes what time it needs', async () => {
    setUp();
    const cluster = await create();
    const [a, b, c] = cluster.nodes;
    a.handle('double', (n) => 2 * n);
    expect(await b.request('n1', 'double', 21)).toBe(42);
    expect(await c.broadcast('double', 1)).toMatchObject([{ value: 2 }, { error: { code: 'NO_HANDLER' } }, {}]);
    const lease = await a.acquireLease('lock');
    expect(await b.tryAcquireLease('lock')).toBeNull();
    for await (const holder of c.watchLease('lock')) if (holder) break;
    await lease.release();
    expect(await b.withLease('lock', ({ token }) => token)).toBeGreaterThan(lease.token);
    await a.cordon('n2');
    expect((await a.doctor()).findings).toEqual([]);
    await c.stop();
    await cluster.advance(100);
    expect(await a.members()).toMatchObject([{}, { cordoned: true }, { status: 'DEAD', cause: 'left' }]);
  });
});

test('a paused owner is invalid before its rival starts, and hears of it only when it goes on', async () => {
  const cluster = await create();
  const { runs, owners } = singleton(cluster.nodes);
  await cluster.advance(100);
  cluster.pause(runs[0].id);
  for (let step = 0; step < 1000; step++) {
    await cluster.advance(10);
    expect(owners().length).toBeLessThan(2);
  }
  expect([owners(), runs[0].signal.aborted]).toEqual([[runs[1].id], false]);
  cluster.heal();
  await cluster.advance(1);
  expect(runs[0].signal.reason.code).toBe('LEASE_LOST');
});

test.for([
  [3, (cluster, id) => cluster.partition([id], others(cluster, id))],
  [2, (cluster, id) => cluster.partition([id])],
])('of %i nodes, an owner that is cut off loses its work, and is ready again once healed', async ([nodes, cut]) => {
  const cluster = await create({ nodes });
  const { runs, owners } = singleton(cluster.nodes);
  await cluster.advance(100);
  const loser = cluster.nodes.find(({ id }) => id === runs[0].id);
  cut(cluster, loser.id);
  await cluster.advance(15_000);
  expect(owners()).toEqual([runs[1].id]);
  expect((await loser.readiness()).ready).toBe(false);
  cluster.heal();
  await cluster.advance(10_000);
  expect([await loser.readiness(), runs.length]).toEqual([{ ready: true, reasons: [] }, 2]);
});

test('shards spread to a new node, and requests wait through the crash of their owner', async () => {
  const cluster = await create();
  const join = (node) => node.shards('rooms', { count: 16, handle: () => node.id });
  const groups = cluster.nodes.map(join);
  groups.push(join(await cluster.start()));
  await cluster.advance(10_000);
  expect(groups.map((group) => group.owned().length)).toEqual([4, 4, 4, 4]);

  const owner = await groups[0].request('lobby');
  const survivor = groups[cluster.nodes.findIndex(({ id }) => id !== owner)];
  cluster.crash(owner);
  await cluster.advance(1000);
  expect(others(cluster, owner)).toContain(await survivor.request('lobby'));
});

test('a voter that is started again has its disk, so tokens go on rising', async () => {
  const cluster = await create({ nodes: 1 });
  const { token } = await cluster.nodes[0].acquireLease('lock');
  await cluster.nodes[0].cordon('n1');
  cluster.crash('n1');
  const again = await cluster.start('n1');
  expect(cluster.nodes).toEqual([again]);
  expect(await again.members()).toMatchObject([{ cordoned: true }]);
  await again.uncordon('n1');
  expect((await again.acquireLease('lock')).token).toBeGreaterThan(token);
});

test('schedules go by the cluster’s wall clock', async () => {
  const now = new Date('2031-03-04T05:59:00Z');
  const cluster = await create({ now });
  const ticks = [];
  for (const node of cluster.nodes) node.every('report', '0 6 * * *', ({ tickMs }) => ticks.push(new Date(tickMs)));
  expect(cluster.now).toBe(now.getTime());
  await cluster.advance(59_000);
  expect([cluster.now - now, ticks]).toEqual([59_000, []]);
  await cluster.advance(2000);
  expect(ticks).toEqual([new Date('2031-03-04T06:00:00Z')]);
});

test('work that sleeps stands still with its node, and drains when the cluster stops', async () => {
  const cluster = await create({ nodes: 1 });
  let steps = 0;
  cluster.nodes[0].singleton('job', async ({ signal }) => {
    for (; !signal.aborted; steps++) await cluster.sleep(100);
  });
  await cluster.advance(1050);
  cluster.pause('n1');
  await cluster.advance(1000);
  expect(steps).toBe(10);
  await cluster.stop();
  expect(steps).toBe(11);
});

test('a node that is leaving is not ready while its work drains', async () => {
  const cluster = await create();
  const [node] = cluster.nodes;
  node.singleton('job', ({ signal }) => once(signal, 'abort').then(() => cluster.sleep(5000)));
  await cluster.advance(100);
  const left = node.leave();
  await cluster.advance(2000);
  expect(await node.readiness()).toMatchObject({ ready: false, reasons: [{ code: 'STOPPED' }] });
  await left;
});

test('fake timers keep step with the cluster', async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const cluster = await create({ now: Date.now(), advanceTimers: vi.advanceTimersByTimeAsync });
  let steps = 0;
  cluster.nodes[0].singleton('job', async ({ signal }) => {
    for (; !signal.aborted; steps++) await new Promise((resolve) => setTimeout(resolve, 100));
  });
  await cluster.advance(1050);
  expect([steps, Date.now()]).toEqual([10, cluster.now]);
});

test('time stands still while the test waits for something else, however busy the work is', async () => {
  const cluster = await create();
  const [a, b] = cluster.nodes;
  a.handle('echo', (body) => body);
  b.singleton('busy', async ({ signal }) => {
    while (!signal.aborted) await b.request('n1', 'echo', 1).catch(() => undefined);
  });
  await a.acquireLease('lock');
  const waiting = b
    .acquireLease('lock')
    .catch(() => undefined)
    .finally(() => undefined);
  await cluster.advance(100);
  const { now } = cluster;
  for (let turn = 0; turn < 100; turn++) await new Promise(setImmediate);
  expect(cluster.now).toBe(now);
  await a.stop();
  expect((await waiting).isValid()).toBe(true);
});

test('a loop in the background ends with the cluster', async () => {
  const cluster = await create();
  void (async () => {
    for (;;) await cluster.sleep(1000);
  })();
  await cluster.stop();
  const { now } = cluster;
  for (let turn = 0; turn < 100; turn++) await new Promise(setImmediate);
  expect(cluster.now).toBe(now);
  await expect(cluster.advance(1)).rejects.toMatchObject({ code: 'STOPPED' });
});

test('work can pause its own node, to see what it would do with a stale lease', async () => {
  const cluster = await create();
  const isValid = await cluster.nodes[0].withLease('lock', async (lease) => {
    cluster.pause('n1');
    await cluster.advance(10_000);
    cluster.resume('n1');
    return lease.isValid();
  });
  expect(isValid).toBe(false);
});

test('a node that starts during a partition is on its last side', async () => {
  const cluster = await create();
  cluster.partition(['n1']);
  const newcomer = await cluster.start();
  await cluster.advance(20_000);
  const alive = (await newcomer.members()).flatMap(({ id, status }) => (status === 'ALIVE' ? id : []));
  expect(alive).toEqual(['n2', 'n3', 'n4']);
});

test('it stops although the fake timers have been put away', async () => {
  vi.useFakeTimers();
  const cluster = await create({ advanceTimers: vi.advanceTimersByTime });
  vi.useRealTimers();
  await expect(cluster.stop()).resolves.toBeUndefined();
});

test('a call that can never settle fails, and says where to look', async () => {
  const cluster = await create({ nodes: 2 });
  await cluster.nodes[0].acquireLease('lock');
  await expect(cluster.nodes[1].acquireLease('lock')).rejects.toMatchObject({
    code: 'TIMEOUT',
    message: expect.stringMatching(/^acquireLease\(\) on n2 did not settle.*still held/),
  });
});

test('a crashed node’s calls fail, and it makes no noise', async () => {
  const warn = vi.spyOn(process, 'emitWarning');
  const cluster = await create();
  const [a, b] = cluster.nodes;
  const lease = await a.acquireLease('mine');
  await b.acquireLease('lock');
  a.shards('rooms', { count: 4, run: ({ signal }) => once(signal, 'abort') });
  const waiting = a.acquireLease('lock');
  const slow = a.singleton('slow', ({ signal }) => once(signal, 'abort').then(() => cluster.sleep(5000)));
  await cluster.advance(3000);
  void slow.stop();
  await cluster.advance(1);
  cluster.crash('n1');
  await expect(waiting).rejects.toMatchObject({ code: 'STOPPED' });
  await expect(a.setReady(false)).rejects.toMatchObject({ code: 'STOPPED' });
  await cluster.advance(1000);
  expect(lease.signal.reason.code).toBe('LEASE_LOST');
  expect((await b.members())[0]).toMatchObject({ status: 'DEAD', cause: 'refused' });
  expect(warn).not.toHaveBeenCalled();
});

test('a seed gives the same run every time, and another seed gives another', async () => {
  const traceOf = async (seed) => {
    const cluster = await create({ nodes: 4, seed });
    const trace = [];
    for (const node of cluster.nodes) {
      node.on('event', (event) => trace.push([cluster.now, node.id, event]));
      node.shards('rooms', { count: 8, handle: () => undefined });
    }
    singleton(cluster.nodes);
    for (const fault of [
      () => cluster.pause('n1'),
      cluster.heal,
      () => cluster.partition(['n2']),
      () => cluster.crash('n3'),
    ]) {
      await cluster.advance(7000);
      fault();
    }
    await cluster.stop();
    return trace;
  };
  const [first, again, other] = await Promise.all([7, 7, 8].map(traceOf));
  expect(first.length).toBeGreaterThan(50);
  expect(again).toEqual(first);
  expect(other).not.toEqual(first);
});

test('mistakes are refused with a code', async () => {
  for (const options of [{ nodes: 0 }, { node: 3 }, { settings: { http: ':80' } }, { now: 'today' }])
    await expect(createTestCluster(options)).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' });
  await expect(createTestCluster({ settings: { reapAfterMs: 1 } })).rejects.toMatchObject({ code: 'CONFIG_INVALID' });
  const cluster = await create();
  expect(() => cluster.crash('n9')).toThrow('Its ids are n1, n2, n3');
  expect(() => cluster.partition('n1', 'n2')).toThrow('must be a list');
  expect(() => cluster.partition(['n1'], ['n1', 'n2'])).toThrow('two sides');
  await expect(cluster.advance(-1)).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' });
  await expect(cluster.start('n1')).rejects.toThrow('in use');
});
