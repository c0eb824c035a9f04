import { describe, expect, test } from 'vitest';
import { QuorumCluster } from './quorum-cluster.js';

describe.each([1, 2, 3])('seed %i', (seed) => {
  test('a holder that is cut off knows before its rival is granted a higher token', () => {
    const cluster = QuorumCluster.form({ seed });
    const held = cluster.hold('m1', 'job');
    const rival = cluster.acquire('n1', 'job');
    cluster
      .runFor('10s')
      .isolate('m1')
      .timeUntil(() => held.failure, '10s', 1);
    expect([held.failure.code, rival.token]).toEqual(['LEASE_LOST', undefined]);
    // The holder gave up early by the margin for drift, which is 18% of the ttl.
    expect(cluster.untilGranted(rival)).toBeLessThan(910 + 200);
    expect(rival.token).toBeGreaterThan(held.token);
  });

  test('a frozen holder finds its lease invalid before any timer has fired, and never gets it back', () => {
    const cluster = QuorumCluster.form({ seed });
    const held = cluster.hold('m1', 'job');
    cluster.pause('m1').runFor('5s');
    expect([held.isValid, held.failure]).toEqual([false, undefined]);
    expect([cluster.resume('m1').runFor('5s') && held.isValid, held.failure.code]).toEqual([false, 'LEASE_LOST']);
  });

  test.each([
    ['its disk stalls', (cluster, leader) => Object.assign(cluster.node(leader).spec.disk, { flushMs: 60_000 })],
    ['it crashes', (cluster, leader) => cluster.kill(leader)],
    ['its host is lost', (cluster, leader) => cluster.powerOff(leader)],
    [
      'it freezes, and wakes with every timer overdue',
      (cluster, leader) => cluster.pause(leader).runFor('12s').resume(leader),
    ],
  ])('a 5 s lease outlasts the leader when %s', (_, strike) => {
    const cluster = QuorumCluster.form({ seed });
    const held = [cluster.hold('m1', 'a'), cluster.hold(cluster.followers[0], 'b')];
    strike(cluster, cluster.runFor(seed * 400).leader);
    cluster.hold('m1', 'c');
    expect(cluster.runFor('15s') && held.map(({ isValid }) => isValid)).toEqual([true, true]);
  });

  test.each([1, -1])(
    'with clocks at the limit of drift, either way (%i), a lease is over before the next begins',
    (sign) => {
      const driftOf = (host) => sign * (host.startsWith('m') ? -0.01 : 0.01);
      const cluster = QuorumCluster.form({ seed, members: 2, driftOf });
      const held = cluster.hold('m1', 'job', 60_000);
      const rival = cluster.isolate('m1').acquire('m2', 'job');
      cluster.untilGranted(rival);
      expect([held.isValid, rival.isValid]).toEqual([false, true]);
    },
  );
});

test('rivals are served in turn as each releases, and one that has died is passed over', () => {
  const cluster = QuorumCluster.form({ members: 2 });
  const held = cluster.hold('m1', 'job');
  const [first, dead, second, third] = ['n2', 'm2', 'n3', 'm1'].map((host) =>
    cluster.runFor('10ms').acquire(host, 'job', 60_000),
  );
  cluster.runFor('9s').powerOff('m2').runFor('2s');
  const handOn = (from, to) => from.release() ?? cluster.untilGranted(to);
  expect(Math.max(handOn(held, first), handOn(first, second), handOn(second, third))).toBeLessThan(20);
  expect(dead.token).toBeUndefined();
});

test('a cordoned member keeps the lease that it has, and gets no other until it is uncordoned', () => {
  const cluster = QuorumCluster.form();
  const held = cluster.hold('m1', 'old');
  cluster.node('n1').ask({ type: 'cordon', id: 'm1', reason: '' });
  const wanted = cluster.runFor('50ms').acquire('m1', 'new');
  cluster.runFor('10s').hold('n2', 'new').release();
  expect([held.isValid, wanted.token]).toEqual([true, undefined]);
  cluster.node('n1').ask({ type: 'uncordon', id: 'm1' });
  expect(cluster.untilGranted(wanted)).toBeLessThan(500);
});

test('a claim waits through an outage, and renewals write nothing', () => {
  const cluster = QuorumCluster.form().kill('n1').kill('n2');
  const lease = cluster.acquire('m1', 'job');
  cluster.runFor('30s').start('n2').untilGranted(lease);
  const written = cluster.runFor('1s').node('n3').spec.disk.raft;
  expect(cluster.runFor('20s').node('n3').spec.disk.raft).toBe(written);
  expect(lease.isValid).toBe(true);
});

test('a ttl over the limit is refused', () => {
  const cluster = QuorumCluster.form();
  const lease = cluster.acquire('m1', 'job', 60_001);
  expect(cluster.runFor('1s') && lease.failure.code).toBe('INVALID_ARGUMENT');
});

test.each([1, 2, 3, 4, 5, 6])('a claim given up during an election leaves no lease behind (seed %i)', (seed) => {
  const cluster = QuorumCluster.form({ seed, linkProfile: { delayMs: 10 } });
  const [survivor] = cluster.followers;
  cluster.kill(cluster.leader);
  const claims = [...'abcdefgh'].map((name) => cluster.acquire(survivor, name));
  cluster.runFor('500ms');
  for (const claim of claims) claim.release();
  expect(cluster.runFor('2s').command('m1', { type: 'listLeases', after: '' }).leases).toEqual([]);
});

test('a ttl too short for the round trip is given up, and lets a rival in', () => {
  const cluster = QuorumCluster.form().cut({ to: ['m1'], delayMs: 120 });
  const hasty = cluster.acquire('m1', 'job', 200);
  const rival = cluster.runFor('200ms').acquire('n1', 'job');
  expect(cluster.untilGranted(rival)).toBeLessThan(3000);
  expect(hasty.failure).toMatchObject({ code: 'LEASE_LOST', message: expect.stringContaining('round trips') });
});
