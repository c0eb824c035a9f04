import { describe, expect, test } from 'vitest';
import { draining, workCluster } from './work-cluster.js';

const BILLING = { kind: 'singleton', name: 'billing' };

describe.for([
  ['voters', 3],
  ['a store', 0],
])('on %s', ([, voters]) => {
  /** m1 runs it, and m2 waits. Neither leads. */
  function running(options = {}, work = draining(0)) {
    const cluster = workCluster({ voters, members: 4 });
    const [first, second] = ['m1', 'm2', 'm3'].filter((host) => host !== cluster.leader);
    cluster.add(first, { ...BILLING, ...options }, work);
    cluster.runFor(100).add(second, { ...BILLING, ...options });
    expect(cluster.runFor('1s').ownerOf('billing')).toBe(first);
    const untilMoved = () => cluster.timeUntil(() => cluster.ownerOf('billing') === second, '1m', 1);
    return { cluster, first, second, untilMoved };
  }

  test.for([
    ['SIGTERM', (cluster, id) => cluster.stop(id), 'STOPPED'],
    ['a cordon', (cluster, id) => cluster.node(id).ask({ type: 'cordon', id }), 'YIELD_REQUESTED'],
    ['setReady(false)', (cluster, id) => cluster.node(id).ask({ type: 'setReady', ready: false }), 'YIELD_REQUESTED'],
    [
      'a revocation',
      (cluster, id) =>
        cluster.node(id).ask({ type: 'revokeGrant', name: 'billing', token: cluster.runs[0].view.token }),
      'YIELD_REQUESTED',
    ],
  ])('after %s a singleton keeps its lease while it drains, and then moves at once', ([, act, code]) => {
    const { cluster, first, untilMoved } = running({}, draining(900));
    act(cluster, first);
    expect([cluster.runFor(850).ownerOf('billing'), cluster.runs[0].view.reason.code]).toEqual([first, code]);
    expect(untilMoved()).toBeLessThan(100);
    expect(cluster.leaseEvents(first)).toEqual(['granted', 'released']);
  });

  test('work that ignores its signal loses its lease when its time to drain is up', () => {
    const { cluster, first, untilMoved } = running({}, () => undefined);
    cluster.stop(first);
    expect(untilMoved()).toBeCloseTo(10_000, -2);
    expect(cluster.warnings(first).map(({ code }) => code)).toEqual(['DRAIN_TIMED_OUT']);
    expect(cluster.leaseEvents(first)).toEqual(['granted', 'lost']);
  });

  test('it yields to a cordon only once another can take it', () => {
    const { cluster, first, second, untilMoved } = running();
    for (const id of [second, first]) cluster.runFor(200).command(id, { type: 'cordon', id });
    expect([cluster.runFor('30s').ownerOf('billing'), cluster.runs.length]).toEqual([first, 1]);
    cluster.command(second, { type: 'uncordon', id: second });
    expect(untilMoved()).toBeLessThan(100);
  });

  test.for([
    ['kill', false, 3500, 5100],
    ['kill', true, 0, 250],
    ['powerOff', true, 3500, 5100],
    ['pause', true, 3500, 5100],
  ])('after a %s, with releaseOnCrash %s, it moves in %i to %i ms', ([fault, releaseOnCrash, leastMs, mostMs]) => {
    const { cluster, first, untilMoved } = running({ releaseOnCrash });
    cluster[fault](first);
    expect(untilMoved()).toSatisfy((ms) => ms >= leastMs && ms <= mostMs);
  });

  test('it stays through the loss of the leader', () => {
    const { cluster, first } = running();
    expect([cluster.kill(cluster.leader).runFor('20s').ownerOf('billing'), cluster.runs.length]).toEqual([first, 1]);
  });

  test('a revoked lease is renewed by no later leader, and its rival waits until it has run out', () => {
    const cluster = workCluster({ voters, members: 4 });
    const [first, second] = ['m1', 'm2', 'm3'].filter((host) => host !== cluster.leader);
    const lease = cluster.hold(first, 'job');
    const rival = cluster.acquire(second, 'job');
    cluster.command(second, { type: 'revokeGrant', name: 'job', token: lease.token });
    cluster.kill(cluster.leader).runFor('2s');
    expect(lease.isValid).toBe(true);
    expect(cluster.untilGranted(rival)).toBeLessThan(5000);
    expect(lease.failure).toMatchObject({ code: 'LEASE_LOST', message: expect.stringContaining('revoked') });
    expect(cluster.command(second, { type: 'readLease', name: 'job' }).past).toMatchObject([
      { holder: first, reason: 'revoked' },
    ]);
  });
});

test.for([true, false])('releaseOnCrash is as quick in a cluster of two, where the owner leads: %s', (leads) => {
  const cluster = workCluster({ voters: 0, members: 2 });
  const [owner, rival] = (cluster.leader === 'm1') === leads ? ['m1', 'm2'] : ['m2', 'm1'];
  for (const host of [owner, rival]) cluster.runFor(100).add(host, { ...BILLING, releaseOnCrash: true });
  cluster.runFor('1s').kill(owner);
  expect(cluster.timeUntil(() => cluster.ownerOf('billing') === rival, '10s')).toBeLessThan(250);
});

test('a singleton that throws goes to a rival at once', () => {
  const cluster = workCluster();
  cluster.add('m1', BILLING);
  cluster.runFor(100).add('m2', BILLING);
  cluster.runFor(100).runs[0].settle('no database');
  expect(cluster.runFor(50).ownerOf('billing')).toBe('m2');
  expect(cluster.warnings('m1')).toMatchObject([
    { code: 'WORK_FAILED', message: expect.stringContaining('no database') },
  ]);
});

test.for([BILLING, { kind: 'shards', name: 'rooms', count: 1, weight: 1 }])(
  'a $kind that keeps ending backs off to 10 s',
  (spec) => {
    const cluster = workCluster();
    cluster.add('m1', spec, (run) => run.settle());
    const gaps = cluster.runFor('1m').runs.flatMap(({ atMs }, at) => (at > 0 ? atMs - cluster.runs[at - 1].atMs : []));
    expect(gaps[0]).toBeLessThan(150);
    expect(gaps.length).toBeLessThan(15);
    expect(gaps.at(-1)).toSatisfy((ms) => ms > 7400 && ms < 12_600);
  },
);

test('a singleton follows its node’s tags', () => {
  const cluster = workCluster();
  const tagged = (tags) => cluster.command('m1', { type: 'setTags', tags }) ?? cluster.runFor(100).ownerOf('billing');
  cluster.add('m1', { ...BILLING, tags: { role: 'db' } });
  expect([tagged({ role: 'web' }), tagged({ role: 'db', zone: 'a' }), tagged({})]).toEqual([
    undefined,
    'm1',
    undefined,
  ]);
});

test('work that has lost its lease is not started again beside itself', () => {
  const cluster = workCluster();
  cluster.add('m1', BILLING, draining(8000));
  cluster.runFor('1s').pause('m1').runFor('6s').resume('m1');
  expect(cluster.runFor('7s').runs).toHaveLength(1);
  expect(cluster.runFor('2s').runs.map(({ view }) => view.reason?.code)).toEqual(['LEASE_LOST', undefined]);
});

test('a try is refused while the lease is held or its node is cordoned, and cannot tell without a leader', () => {
  const cluster = workCluster();
  const attempt = (host: string, name: string) => {
    const lease = cluster.node(host).quorum.holder.acquire(name, 5000, undefined, { isTry: true });
    cluster.timeUntil(() => lease.token || lease.failure, '5s');
    return lease.failure?.code ?? 'granted';
  };
  expect([attempt('m1', 'job'), attempt('m2', 'job')]).toEqual(['granted', 'LEASE_HELD']);
  expect(cluster.command('m2', { type: 'readLease', name: 'job' }).waiters).toEqual([]);
  cluster.command('m2', { type: 'cordon', id: 'm2' });
  cluster.runFor(200);
  expect(attempt('m2', 'free')).toBe('LEASE_HELD');
  cluster.kill('n1').kill('n2');
  expect(attempt('m3', 'free')).toBe('NO_QUORUM');
});

test('a watcher is told of each holder at once, through a change of leader', () => {
  const cluster = workCluster();
  const seen = [];
  cluster.node('m3').quorum.holder.watch('job', (owner) => seen.push(owner?.holder ?? null));
  const first = cluster.runFor(50).hold('m1', 'job');
  cluster.runFor(10);
  expect(seen).toEqual([null, 'm1']);
  const second = cluster.kill(cluster.leader).runFor('3s').acquire('m2', 'job');
  for (const lease of [first, second]) {
    lease.release();
    cluster.runFor(50);
  }
  expect(seen).toEqual([null, 'm1', 'm2', null]);
});

test('a job’s last holders outlast any number of locks, a snapshot and the leader', () => {
  const cluster = workCluster({ compactAfterEntries: 50 });
  cluster.add('m1', BILLING, (run) => run.settle());
  cluster.runFor('5s').stop('m1').runFor('1s');
  for (let lock = 0; lock < 150; lock++) cluster.hold('m2', `lock ${lock}`).release();
  for (const host of ['n1', 'n2', 'n3']) cluster.start(host);
  const pastOf = (name: string) => cluster.runFor('3s').command('m2', { type: 'readLease', name }).past.length;
  expect([pastOf('billing'), pastOf('lock 0'), pastOf('lock 140')]).toEqual([5, 0, 1]);
});
