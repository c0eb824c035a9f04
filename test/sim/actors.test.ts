import { describe, expect, test } from 'vitest';
import { QuorumCluster } from './quorum-cluster.js';

describe.each([1, 2, 3])('seed %i', (seed) => {
  test('a leader whose membership actor crashes keeps its term and its leases', () => {
    const cluster = QuorumCluster.form({ seed });
    const { leader, term } = cluster.status('m1');
    const held = cluster.hold(leader, 'job');
    expect(cluster.crashActor(leader, 'membership').runFor('10s').status('m1')).toMatchObject({
      leader,
      term,
      problems: [],
    });
    expect([held.isValid, cluster.isWhole()]).toEqual([true, true]);
  });

  test('leases outlast a crash of the network actor, of their holder or of the leader', () => {
    const cluster = QuorumCluster.form({ seed });
    const hosts = ['m1', cluster.leader];
    const held = hosts.map((host) => cluster.hold(host, host));
    for (const host of hosts) cluster.crashActor(host, 'network').runFor('10s');
    expect([...held.map(({ isValid }) => isValid), cluster.isWhole()]).toEqual([true, true, true]);
  });
});

test('a restarted membership actor goes on with the tags, readiness and cordons that it had', () => {
  const cluster = QuorumCluster.form();
  for (const call of [
    { type: 'setTags', tags: { a: 'b' } },
    { type: 'setReady', ready: false },
    { type: 'cordon', id: 'm1' },
  ])
    cluster.node('m1').ask(call);
  const [self] = cluster.isolate('m1').crashActor('m1', 'membership').runFor('1s').node('m1').members();
  expect(self).toMatchObject({ id: 'm1', tags: { a: 'b' }, ready: false, cordoned: true });
});

test('a peer that stops while the membership actor restarts is not held ALIVE by the quorum, or by listeners', () => {
  const cluster = QuorumCluster.form({ voters: 1, members: 1 }).crashActor('n1', 'membership').stop('m1').runFor('6s');
  expect(cluster.status('n1').missing).toEqual(['m1']);
  expect(cluster.sightings).toContainEqual(expect.objectContaining({ by: 'n1', event: { event: 'reaped', id: 'm1' } }));
});

test('a quorum has streams of its own, and the watch stream carries only pings', () => {
  const cluster = QuorumCluster.form();
  const classesOf = {};
  cluster.network.tap = (bytes, { body }, { via, traffic = 'gossip', connection }) => {
    if (via === 'stream' && connection === undefined) classesOf[body.type] = new Set(classesOf[body.type]).add(traffic);
    return bytes;
  };
  cluster.start('late').runFor('5s');
  expect(classesOf).toEqual({
    ping: new Set(['watch']),
    quorum: new Set(['consensus']),
    updates: new Set(['gossip']),
    gossipRequest: new Set(['gossip']),
  });
});
