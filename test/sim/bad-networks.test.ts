import { describe, expect, test } from 'vitest';
import { Cluster, simulate } from '../../bench/kit/simulation.js';
import { streamTo } from '../../dist/protocol/core/network.js';

const hosts = (from, to) => Array.from({ length: to - from + 1 }, (_, n) => `n${from + n}`);
const suspicions = (cluster) =>
  new Set(
    cluster
      .changes()
      .filter((c) => c.status === 'SUSPECT')
      .map((c) => `${c.id} ${c.incarnation}`),
  );

describe.each([1, 2, 3])('seed %i', (seed) => {
  test('a node that can send but hears nothing goes DEAD alone, and stays so', () => {
    const cluster = simulate({ nodes: 7, seed })
      .cut({ to: ['n7'] })
      .runFor('2m');
    for (const by of hosts(1, 6)) {
      expect(cluster.changes({ by }).map(({ id, status }) => `${id} ${status}`)).toEqual(['n7 SUSPECT', 'n7 DEAD']);
    }
  });

  test.each([3, 7])('one cut link among %i nodes raises no suspicion, one way or both', (nodes) => {
    const cluster = simulate({ nodes, seed })
      .cut({ from: ['n1'], to: ['n2'] })
      .runFor('1m');
    expect(cluster.split(['n1'], ['n2']).runFor('1m').changes()).toEqual([]);
  });

  test.each([
    ['one node', ['n2']],
    ['every node', undefined],
  ])('with UDP blocked for %s nobody is suspected, updates spread, and the cause is named', (_, blocked) => {
    const cluster = simulate({ nodes: 12, seed })
      .cut({ from: blocked, via: 'datagram' })
      .cut({ to: blocked, via: 'datagram' });
    cluster.runFor('30s').node('n2').ask({ type: 'cordon', id: 'n3', reason: '' });
    cluster.runFor('250ms');
    expect(cluster.changes()).toMatchObject(hosts(1, 12).map(() => ({ id: 'n3', status: 'ALIVE', cordoned: true })));
    expect(cluster.warnings('n2')).toMatchObject([{ code: 'UDP_BLOCKED' }]);
    expect(cluster.start('n13').runFor('10s').isWhole()).toBe(true);
  });

  test('with TCP blocked nobody is suspected', () => {
    expect(simulate({ nodes: 5, seed }).cut({ via: 'stream' }).runFor('1m').changes()).toEqual([]);
  });

  test('a stream that is closed and refused while pings are answered is no crash', () => {
    const cluster = simulate({ nodes: 5, seed });
    for (const end of ['closed', 'refused'])
      for (const node of cluster.up) node.port.endpoint.streamEnded(streamTo(cluster.node('n2').addr, 'watch'), end);
    expect(cluster.runFor('5s').changes()).toEqual([]);
  });

  test('a refusal with no stream closing before it is no crash', () => {
    const cluster = simulate({ nodes: 5, seed }).pause('n2');
    for (const node of cluster.up)
      node.port.endpoint.streamEnded(streamTo(cluster.node('n2').addr, 'watch'), 'refused');
    expect(cluster.runFor('400ms').changes()).toEqual([]);
  });

  test('a firewall that resets a stream, refuses the next and drops the pings is no crash', () => {
    const outcomes = ['reset', 'closed'].map((end) => {
      const cluster = simulate({ nodes: 5, seed }).isolate('n2');
      for (const each of [end, 'refused'])
        for (const node of cluster.up) node.port.endpoint.streamEnded(streamTo(cluster.node('n2').addr, 'watch'), each);
      return cluster.runFor('400ms').statusesSeen().includes('DEAD');
    });
    // The same with a FIN is what a crash looks like.
    expect(outcomes).toEqual([false, true]);
  });

  test('packets that drain from a slow link after their sender’s death do not revive it', () => {
    const cluster = simulate({ nodes: 8, seed })
      .cut({ from: ['n2'], delayMs: 12_000 })
      .runFor('7s');
    expect(cluster.allHold('n2', 'DEAD')).toBe(true);
    expect(cluster.kill('n2').record().runFor('30s').changes()).toEqual([]);
  });

  test.each([
    ['is cut off for 3 s', (cluster) => cluster.isolate('n2').runFor('3s')],
    ['is cut off for 30 s', (cluster) => cluster.isolate('n2').runFor('30s')],
    [
      'has been losing 60% of its packets for 5 s',
      (cluster) =>
        cluster
          .cut({ from: ['n2'], loss: 0.6 })
          .cut({ to: ['n2'], loss: 0.6 })
          .runFor('5s')
          .record()
          .runFor('1m'),
    ],
  ])('a node that %s gets no healthy one suspected', (_, strike) => {
    const cluster = strike(simulate({ nodes: 16, seed }))
      .heal()
      .runFor('10s');
    const wrong = cluster.sightings.filter(({ by, event }) => by !== 'n2' && event.id !== 'n2' && event.status);
    expect([wrong, cluster.isWhole()]).toEqual([[], true]);
  });

  test('a joiner behind a path that drops large packets names the cause', () => {
    const cluster = simulate({ nodes: 40, seed, steadyFor: '1s' }).cut({ to: ['late'], overBytes: 1280 });
    expect(cluster.start('late').runFor('10s').warnings('late')).toMatchObject([
      { code: 'NOT_JOINED', message: expect.stringContaining('MTU') },
    ]);
  });

  test('30% loss makes nobody DEAD', () => {
    expect(simulate({ nodes: 10, seed }).setLinkProfile({ loss: 0.3 }).runFor('4m').statusesSeen()).not.toContain(
      'DEAD',
    );
  });

  test('150 ms round trips with 50 ms of jitter raise no suspicion', () => {
    const cluster = new Cluster({ seed, linkProfile: { delayMs: 75, jitterMs: 25 } }).record().startAll(8).runFor('2m');
    expect([cluster.isWhole(), suspicions(cluster).size]).toEqual([true, 0]);
  });
});

test('10% loss raises under one suspicion per node-hour', () => {
  expect(suspicions(simulate({ nodes: 12, seed: 1 }).setLinkProfile({ loss: 0.1 }).runFor('10m')).size).toBeLessThan(2);
});

describe('a half-and-half split', () => {
  const sides = [hosts(1, 6), hosts(7, 12)];
  const ownSideBurials = (cluster) =>
    cluster.sightings.filter(
      ({ by, event }) => event.status === 'DEAD' && sides[0].includes(by) === sides[0].includes(event.id),
    );

  test.each([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 60])(
    'healed after %i s is whole within 3 s, and buries no neighbour',
    (seconds) => {
      const cluster = simulate({ nodes: 12, seed: seconds, steadyFor: '6s' })
        .split(...sides)
        .runFor(`${seconds}s`);
      expect(cluster.heal().runFor('3s').isWhole()).toBe(true);
      expect(ownSideBurials(cluster.runFor('12s'))).toEqual([]);
    },
  );

  test.each([1, 2, 3])('held past reaping is whole within 10 s, with no seed to help (seed %i)', (seed) => {
    const cluster = simulate({ nodes: 12, seed, settings: { reapAfterMs: 10_000 } });
    for (const node of cluster.up) node.ask({ type: 'reconfigure', seeds: [] });
    cluster.split(...sides).runFor('45s');
    expect(cluster.up.map((node) => node.members().length)).toEqual(Array(12).fill(6));
    expect(cluster.heal().runFor('10s').isWhole()).toBe(true);
    expect(ownSideBurials(cluster)).toEqual([]);
  });
});

test('a dead node’s replayed packets do not delay its verdict', () => {
  const cluster = simulate({ nodes: 5, seed: 1 });
  const captured = [];
  cluster.network.tap = (bytes, message, route) => {
    if (message.from === 'n2' && route.via === 'datagram') captured.push([route, message]);
    return bytes;
  };
  const { port } = cluster.runFor('10s').powerOff('n2').node('n2');
  cluster.network.tap = undefined;
  for (let step = 0; step < 24; step++) {
    for (const [route, message] of captured) cluster.network.send(port, route, message);
    cluster.runFor('250ms');
  }
  expect(captured.filter(([, { body }]) => body.echo).length).toBeGreaterThan(10);
  // n1 pings it, and n5 is pinged by it.
  for (const by of ['n1', 'n5']) expect(cluster.statusesSeen({ by })).toEqual(['SUSPECT', 'DEAD']);
});

test('when every answer is late at once, probing stays under 250 packets a second', () => {
  const cluster = simulate({ nodes: 16, seed: 1 });
  const sent = () => cluster.up.reduce((sum, { port }) => sum + port.sentPackets, 0);
  const before = sent();
  cluster.setLinkProfile({ delayMs: 400 }).runFor('3s');
  expect((sent() - before) / 16 / 3).toBeLessThan(250);
});

test('a refusal shows that a node’s network works only if it comes from another host', () => {
  const cluster = simulate({ nodes: 3, seed: 1 }).isolate('n1').runFor('6s');
  const node = cluster.node('n1');
  const answers = ['127.0.0.1:7947', node.addr.replace(/\d+$/, '7947'), cluster.node('n2').addr].map((addr) => {
    node.port.endpoint.streamEnded({ via: 'stream', addr }, 'refused');
    return node.ask({ type: 'ownState' }).outcome.value.cutOffFrom;
  });
  expect(answers).toEqual([2, 2, 0]);
});
