import { describe, expect, test } from 'vitest';
import { Cluster, simulate } from '../../bench/kit/simulation.js';
import { Disk } from '../../dist/sim/disk.js';

const NAME = 'forge.test:7946';
const hosts = ['n1', 'n2', 'n3', 'n4'];
const entriesFor = (cluster, id) =>
  cluster
    .node('n1')
    .members()
    .filter((member) => member.id === id);

describe.each([1, 2, 3, 4])('seed %i', (seed) => {
  test('nodes whose seed name does not resolve say so, and form one cluster once it does', () => {
    const cluster = new Cluster({ seed }).record();
    for (const host of hosts) cluster.start(host, { seeds: [NAME] });
    expect(cluster.runFor('20s').warnings('n2')).toMatchObject([
      { code: 'NOT_JOINED', message: expect.stringContaining(`${NAME} does not resolve`) },
    ]);
    cluster.dns.set(
      NAME,
      cluster.up.map(({ addr }) => addr),
    );
    expect(cluster.runFor('10s').isWhole()).toBe(true);
  });

  test('a cluster that restarts on new addresses forms again once its seed name catches up', () => {
    const cluster = simulate({ nodes: 4, seed });
    cluster.dns.set(
      NAME,
      cluster.up.map(({ addr }) => addr),
    );
    for (const host of hosts) cluster.powerOff(host);
    for (const host of hosts) cluster.start(host, { addr: cluster.freshAddr(), seeds: [NAME] });
    expect(cluster.runFor('20s').warnings('n1')).toMatchObject([{ code: 'NOT_JOINED' }]);
    cluster.dns.set(
      NAME,
      cluster.up.map(({ addr }) => addr),
    );
    expect(cluster.runFor('10s').isWhole()).toBe(true);
  });

  test('a cluster that restarts with no seeds forms from remembered peers, with its cordons', () => {
    const cluster = simulate({ nodes: 4, seed });
    cluster.node('n1').ask({ type: 'cordon', id: 'n3', reason: '' });
    cluster.runFor('1s');
    for (const host of hosts) cluster.powerOff(host);
    for (const host of hosts) cluster.start(host, { seeds: [] }).runFor('300ms');
    expect(cluster.runFor('2s').isWhole()).toBe(true);
    expect(entriesFor(cluster, 'n3')).toMatchObject([{ cordoned: true, incarnation: 2 }]);
  });

  test('nodes that start before their seed see each other within 2 s of it', () => {
    const cluster = new Cluster({ seed });
    const addr = cluster.freshAddr();
    cluster.start('n1', { addr }).kill('n1');
    for (const host of ['n2', 'n3', 'n4', 'n5']) cluster.start(host);
    expect(cluster.runFor('30s').start('n1').runFor('2s').isWhole()).toBe(true);
  });

  test.each(['kill', 'powerOff'])(
    'after %s, a node back at once on another address has one entry, with that address',
    (ending) => {
      const cluster = simulate({ nodes: 5, seed })
        [ending]('n2')
        .runFor(seed * 20);
      const addr = cluster.freshAddr();
      expect(entriesFor(cluster.start('n2', { addr, disk: new Disk() }).runFor('2s'), 'n2')).toMatchObject([
        { addr, status: 'ALIVE' },
      ]);
      expect(cluster.runFor('15s').isWhole()).toBe(true);
    },
  );

  test.each([
    ['a blank disk', () => new Disk()],
    ['a copy of the first one’s disk', (first) => Object.assign(new Disk(), first.spec.disk)],
  ])('a second node with a taken id and %s stops, and disturbs nobody', (_, diskFrom) => {
    const cluster = simulate({ nodes: 4, seed });
    cluster.start('twin', { id: 'n2', disk: diskFrom(cluster.node('n2')) }).runFor('15s');
    expect(cluster.node('twin').failure).toMatchObject({
      code: 'DUPLICATE_ID',
      message: expect.stringContaining(cluster.node('n2').addr),
    });
    expect(cluster.sightings.filter(({ by }) => by !== 'twin')).toEqual([]);
  });

  test('when twins first meet after a partition, the younger stops', () => {
    const cluster = simulate({ nodes: 4, seed }).isolate('n2').runFor('15s').start('twin', { id: 'n2' }).runFor('5s');
    expect(cluster.node('twin').isUp).toBe(true);
    cluster.heal().runFor('10s');
    expect([cluster.node('twin').failure?.code, cluster.node('n2').isUp]).toEqual(['DUPLICATE_ID', true]);
    expect(entriesFor(cluster, 'n2')).toMatchObject([{ addr: cluster.node('n2').addr, status: 'ALIVE' }]);
  });

  test('a node that advertises an unreachable address names it, and does not flap', () => {
    const cluster = simulate({ nodes: 4, seed }).start('n5', { advertise: '10.9.9.9:7946' }).runFor('50s');
    expect(cluster.warnings('n5')).toMatchObject([
      { code: 'ADVERTISE_UNREACHABLE', message: expect.stringContaining('10.9.9.9:7946') },
    ]);
    expect(cluster.statusesSeen({ by: 'n1' })).toEqual(['ALIVE', 'SUSPECT', 'DEAD']);
  });
});

test('a node of another cluster is never admitted, and is told why once a minute', () => {
  const cluster = simulate({ nodes: 3, seed: 1 }).start('n4', { cluster: 'other' }).runFor('150s');
  expect(cluster.changes({ by: 'n1' })).toEqual([]);
  expect(cluster.warnings('n4')).toMatchObject(
    Array(3).fill({ code: 'NOT_JOINED', message: expect.stringContaining('is in the cluster "forge"') }),
  );
});

test('a node that lists only itself as a seed has nothing to complain of', () => {
  expect(new Cluster({ seed: 1 }).record().start('n1').runFor('1m').warnings()).toEqual([]);
});

test('join merges two clusters, and names what it could not reach', () => {
  const cluster = simulate({ nodes: 3, seed: 1 }).start('m1', { seeds: [] });
  cluster.start('m2', { seeds: [cluster.node('m1').addr] }).runFor('20s');
  const failed = cluster.node('m2').ask({ type: 'join', addrs: [NAME, '10.9.9.9:1'] });
  const joined = cluster.node('m2').ask({ type: 'join', addrs: [NAME, cluster.node('n3').addr] });
  expect(cluster.runFor('5s').isWhole()).toBe(true);
  expect(joined.outcome.value).toEqual({ reached: ['n3'], problems: [`${NAME} does not resolve`] });
  expect(failed.outcome.failure).toMatchObject({
    code: 'JOIN_FAILED',
    message: expect.stringContaining('10.9.9.9:1 did not answer'),
  });
});

test('retries to a seed that is down back off, each at a random time', () => {
  const cluster = new Cluster({ seed: 1 }).start('n1').kill('n1').start('n2');
  const dialledAtMs = [];
  cluster.network.tap = (bytes) => dialledAtMs.push(cluster.clock.nowMs) && bytes;
  cluster.runFor('2m');
  const gapsMs = dialledAtMs.slice(1).map((atMs, n) => atMs - dialledAtMs[n]);
  const tenths = new Set(gapsMs.slice(5).map((gapMs) => Math.floor(gapMs / 100)));
  expect(gapsMs[0]).toBeLessThan(100);
  expect([...tenths].sort()).toEqual([0, 1, 2, 3, 4, 5, 6, 7, 8, 9]);
});

describe('members that are gone', () => {
  test('500 short-lived members leave no trace, even through a node that slept through their reaping', () => {
    const cluster = simulate({ nodes: 4, seed: 1, settings: { reapAfterMs: 5000 } });
    for (let batch = 0; batch < 100; batch++) {
      const visitors = [1, 2, 3, 4, 5].map((n) => `v${batch}-${n}`);
      for (const host of visitors) cluster.start(host);
      cluster.runFor('400ms');
      if (batch === 99) cluster.pause('n4');
      for (const host of visitors) cluster.kill(host).runFor('80ms');
    }
    cluster.runFor('1m').record().resume('n4').runFor('1m');
    expect(cluster.sightings.filter(({ by, event }) => by !== 'n4' && event.id?.startsWith('v'))).toEqual([]);
    for (const { membership, spec, port } of cluster.up) {
      expect([
        membership.table.size,
        cluster.node(spec.host).ask({ type: 'detectorFigures' }).outcome.value.length,
      ]).toEqual([4, 3]);
      expect(spec.disk.state.peers.length).toBeLessThanOrEqual(32);
      expect(new Set([...port.dialled.keys()].map((key) => key.split(' ').at(-1))).size).toBeLessThan(6);
    }
  });

  test('a stale node learns of a death that it does not watch', () => {
    const cluster = simulate({ nodes: 20, seed: 1, settings: { reapAfterMs: 5000 } });
    const watchesIt = (id) =>
      cluster
        .node('n1')
        .membership.table.watchersOf(id)
        .some((watcher) => watcher.id === 'n1');
    const { id } = cluster.up.find((node) => node.id !== 'n1' && !watchesIt(node.id));
    cluster.isolate('n1').pause('n1').kill(id).runFor('1m').heal().resume('n1').runFor('30s');
    expect(cluster.allHold(id, undefined)).toBe(true);
  });
});

test('a seed that restarts blank and learns of everyone from updates alone has joined', () => {
  const cluster = simulate({ nodes: 3, seed: 1 });
  cluster.network.tap = (bytes, { body }) => (body.type.startsWith('gossip') ? undefined : bytes);
  cluster.start('n1', { disk: new Disk() }).runFor('2s');
  for (const host of ['n2', 'n3']) cluster.node(host).ask({ type: 'setReady', ready: false });
  expect(cluster.runFor('3s').sightings).toContainEqual(
    expect.objectContaining({ by: 'n1', event: { event: 'joined' } }),
  );
});

describe('with the seed gone for good', () => {
  const visit = (cluster, prefix, seedHost, count) => {
    for (let n = 0; n < count; n++)
      cluster
        .start(`${prefix}${n}`, { seeds: [cluster.node(seedHost).addr] })
        .runFor('300ms')
        .stop(`${prefix}${n}`);
    return cluster.runFor('1s');
  };

  test('members that outlive all those before them find each other after a restart', () => {
    const cluster = simulate({ nodes: 34, seed: 1, steadyFor: '1s' });
    const founders = cluster.up;
    for (const host of 'abc') cluster.start(host).runFor('500ms');
    for (const { host } of founders) cluster.stop(host).runFor('100ms');
    for (const host of 'abc') cluster.powerOff(host);
    for (const host of 'abc') cluster.start(host);
    expect(cluster.runFor('15s').isWhole()).toBe(true);
  });

  test.each([1, 2, 3])('a split heals within 10 s past reaping, however many have come and gone (seed %i)', (seed) => {
    const cluster = simulate({ nodes: 5, seed, settings: { reapAfterMs: 5000 } })
      .stop('n1')
      .runFor('1s');
    const sideOf = (prefix, ...hosts) => [...hosts, ...Array.from({ length: 36 }, (_, n) => `${prefix}${n}`)];
    cluster.split(sideOf('a', 'n2', 'n3'), sideOf('b', 'n4', 'n5')).runFor('30s');
    visit(visit(cluster, 'a', 'n2', 36), 'b', 'n4', 36);
    expect(cluster.runFor('10s').heal().runFor('10s').isWhole()).toBe(true);
  });
});

test('an id conflict disturbs nobody even far off and with UDP blocked', () => {
  const cluster = simulate({ nodes: 4, seed: 1, linkProfile: { delayMs: 150, jitterMs: 0 } });
  cluster
    .cut({ from: ['twin'], via: 'datagram' })
    .start('twin', { id: 'n2' })
    .runFor('10s');
  expect([cluster.node('twin').failure.code, cluster.changes({ by: 'n1' })]).toEqual(['DUPLICATE_ID', []]);
});
