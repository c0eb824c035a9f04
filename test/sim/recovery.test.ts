import { describe, expect, test } from 'vitest';
import { generationAfter, MAX_GENERATION, stamp } from '../../dist/protocol/core/fencing.js';
import { Disk } from '../../dist/sim/disk.js';
import { QuorumCluster } from './quorum-cluster.js';

const recover = (cluster, host, options = {}) =>
  cluster.command(host, {
    type: 'startRecovery',
    isConfirmed: true,
    wallClockMs: cluster.node(host).wallClockMs,
    ...options,
  });
const restartWith = (cluster, host, changes) =>
  cluster.start(host, { quorum: { ...cluster.node(host).spec.quorum, ...changes } });

describe.each([1, 2, 3])('seed %i', (seed) => {
  test('a recovery waits out a lease that is longer than the survivor’s own setting, and that it never saw', () => {
    const cluster = QuorumCluster.form({ seed });
    const [survivor, other] = cluster.followers;
    const { leader } = cluster;
    const missed = cluster.isolate(survivor).hold('m1', 'job', 60_000);
    restartWith(cluster.powerOff(leader).powerOff(other), survivor, { maxLeaseTtlMs: 2000 }).runFor('3s');
    expect(recover(cluster, survivor)).toMatchObject({ embargoMs: 60_000 });
    restartWith(cluster.runFor('1s'), survivor, { maxLeaseTtlMs: 2000 });
    cluster.hold(survivor, 'job', 2000);
    expect(missed.isValid).toBe(false);
  });

  test('a longer ttl is granted only once every voter has heard of it, and a shorter wait once no long lease is left', () => {
    const cluster = QuorumCluster.form({ seed, maxLeaseTtlMs: 2000 }).kill('n3');
    for (const host of ['n1', 'n2', 'm1']) restartWith(cluster, host, { maxLeaseTtlMs: 30_000 });
    const long = cluster.runFor('5s').acquire('m1', 'long', 30_000);
    cluster.hold('m1', 'short', 2000);
    expect(cluster.runFor('5s') && long.token).toBeUndefined();
    expect(cluster.status('n1').problems).toContainEqual(expect.stringContaining('No ttl over 2000 ms'));
    expect(restartWith(cluster, 'n3', { maxLeaseTtlMs: 30_000 }).untilGranted(long)).toBeLessThan(5000);

    const waitMs = () => cluster.runFor('5s').node('n3').quorum.machine.state.leases.embargo.waitMs;
    for (const host of ['n1', 'n2', 'n3']) restartWith(cluster, host, { maxLeaseTtlMs: 2000 });
    expect(waitMs()).toBe(30_000);
    long.release();
    expect(waitMs()).toBe(2000);
  });

  test('tokens rise through a recovery that never heard of the two before it', () => {
    const cluster = QuorumCluster.form({ seed, members: 0, maxLeaseTtlMs: 1000 }).kill('n1').kill('n2').runFor('5s');
    recover(cluster, 'n3');
    const first = cluster.hold('n3', 'job', 1000);
    recover(
      cluster
        .start('n2', { disk: new Disk(), seeds: [cluster.node('n3').addr] })
        .runFor('3s')
        .kill('n3')
        .runFor('5s'),
      'n2',
    );
    const second = cluster.hold('n2', 'job', 1000);
    recover(cluster.kill('n2').start('n1').runFor('5s'), 'n1');
    const tokens = [first, second, cluster.hold('n1', 'job', 1000)].map(({ token }) => token);
    expect(tokens).toEqual([...new Set(tokens)].sort((a, b) => a - b));
  });

  test.each([
    ['reaches the leader but no follower', (cluster) => cluster.followers],
    ['reaches no voter, but a member that does', () => ['n1', 'n2', 'n3']],
  ])('a recovery is refused on a member that %s', (_, unreached) => {
    const cluster = QuorumCluster.form({ seed, members: 2 });
    const { leader } = cluster;
    expect(recover(cluster.split(['m1'], unreached(cluster)).runFor('20s'), 'm1')).toBe('VOTER_CHANGE_REFUSED');
    expect(cluster.runFor('5s').leaders).toEqual([leader]);
  });

  test('a recovery goes through straight after the majority is lost', () => {
    const cluster = QuorumCluster.form({ seed });
    const { leader } = cluster;
    for (const host of cluster.followers) cluster.kill(host);
    expect(recover(cluster, leader)).toMatchObject({ droppedLeases: 0 });
  });

  test.each(['leader', 'follower'])(
    'a member names no leader when a %s and a blank voter are all that is left',
    (role) => {
      const cluster = QuorumCluster.form({ seed });
      const survivor = role === 'leader' ? cluster.leader : cluster.followers[0];
      const [blank, other] = [cluster.leader, ...cluster.followers].filter((host) => host !== survivor);
      cluster
        .kill(blank)
        .kill(other)
        .runFor('1s')
        .start(blank, { disk: new Disk(), seeds: [cluster.node('m1').addr] });
      expect(cluster.timeUntil(() => cluster.status('m1').quorate || cluster.status('m1').leader, '20s')).toBe(
        Infinity,
      );
    },
  );

  test.each([
    ['half of its datagrams lost', (cluster) => cluster.cut({ via: 'datagram', loss: 0.5 })],
    ['UDP blocked', (cluster) => cluster.cut({ via: 'datagram' })],
  ])('a member keeps word of its leader with %s', (_, strike) => {
    const cluster = strike(QuorumCluster.form({ seed, members: 6 })).runFor('1m');
    expect(cluster.sightings.filter(({ event }) => event.event === 'leader')).toEqual([]);
  });
});

test('an operator may choose the generation, if its tokens are higher', () => {
  const cluster = QuorumCluster.form({ generation: 5 }).kill('n1').kill('n2').runFor('5s');
  expect(recover(cluster, 'n3', { generation: 5 })).toBe('VOTER_CHANGE_REFUSED');
  expect(recover(cluster, 'n3', { generation: 7 })).toMatchObject({ generation: 7 });
});

test('the next generation’s tokens are higher whatever the wall clock says', () => {
  const now = Date.UTC(2030, 0);
  for (const generation of [0, 7, 6000, now / 1000, now / 1000 - 50]) {
    for (const wallClockMs of [0, 1e7, now, now + 1000, now + 1e6, 1e16]) {
      const next = generationAfter(generation, 1e8, wallClockMs);
      expect(stamp(next, 0)).toBeGreaterThan(stamp(generation, 1e8));
    }
  }
  expect(Number.isSafeInteger(stamp(MAX_GENERATION, 2 ** 40 - 1))).toBe(true);
});

test('no lease overlaps when a holder that is cut off has its clock slewed by 8.3%', () => {
  const cluster = QuorumCluster.form({ driftOf: (host) => (host === 'm1' ? -0.0834 : 0.0834) });
  const held = cluster.hold('m1', 'job', 60_000);
  cluster.isolate('m1').hold('n1', 'job');
  expect(held.isValid).toBe(false);
});

test('a leader whose disk is mended after it has handed over and a voter was added goes on as a follower', () => {
  const cluster = QuorumCluster.form({ members: 2 });
  const { disk } = cluster.node(cluster.leader).spec;
  const old = cluster.leader;
  disk.isFull = true;
  cluster.hold('m2', 'job');
  expect(cluster.runFor('1s').command('m2', { type: 'addVoter', id: 'm1' })).toEqual({ type: 'done' });
  disk.isFull = false;
  expect(cluster.runFor('5s').status(old)).toMatchObject({ role: 'follower', problems: [] });
  expect(cluster.command('m2', { type: 'transfer', id: old })).toEqual({ type: 'done' });
});

test('a store that holds as committed what its leader does not stops counting, and every node says so', () => {
  const cluster = QuorumCluster.form();
  const [voter] = cluster.followers;
  const { disk } = cluster.kill(voter).node(voter).spec;
  const { hard, snapshot, entries } = disk.raft;
  const invented = [...entries, { term: 1, change: { type: 'noop' } }];
  disk.raft = { hard: { ...hard, commit: snapshot.index + invented.length }, snapshot, entries: invented };
  cluster.onStep = undefined;
  cluster.hold('m1', 'job');
  cluster.start(voter, { seeds: [cluster.node('m1').addr] }).runFor('3s');
  for (const { host } of cluster.up)
    expect(cluster.status(host).problems).toEqual([expect.stringContaining(`quorum remove ${voter}`)]);
  expect(disk.raft.entries).toEqual(invented);

  for (const type of ['removeVoter', 'addVoter', 'transfer'])
    expect(cluster.command('m1', { type, id: voter })).toEqual({ type: 'done' });
  expect(cluster.command('m1', { type: 'listLeases', after: '' }).leases).toMatchObject([{ name: 'job' }]);
});

test('a recovery outranks a generation from a clock that was ahead, if this node has had tokens from it', () => {
  const cluster = QuorumCluster.form().kill('n1').kill('n2').runFor('5s');
  expect(recover(cluster, 'n3', { lastGeneration: 3e9 }).generation).toBeGreaterThan(3e9);
});
