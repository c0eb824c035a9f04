import { describe, expect, test } from 'vitest';
import { Disk } from '../../dist/sim/disk.js';
import { DONE, QuorumCluster } from './quorum-cluster.js';

test('a newcomer catches up from a snapshot of several parts before it votes', () => {
  const cluster = QuorumCluster.form({ compactAfterEntries: 50 });
  for (let n = 0; n < 400; n++) cluster.acquire('n1', String(n).padEnd(128, '.'), 60_000);
  expect(cluster.runFor('1s').command('n2', { type: 'addVoter', id: 'm1' })).toEqual(DONE);
  expect(cluster.node('m1').spec.disk.raft.snapshot.changes.length).toBeGreaterThan(350);
  expect(cluster.command('n2', { type: 'transfer', id: 'm1' })).toEqual(DONE);
  expect(cluster.node('m1').quorum.machine.state.leases.grants.size).toBe(400);
});

test('the log stays short however many leases come and go', () => {
  const cluster = QuorumCluster.form({ compactAfterEntries: 50 });
  for (let n = 0; n < 300; n++) cluster.hold('m1', 'job').release();
  for (const host of ['n1', 'n2', 'n3']) expect(cluster.node(host).spec.disk.raft.entries.length).toBeLessThan(55);
});

test('a removed leader hands over first, and becomes a plain member', () => {
  const cluster = QuorumCluster.form();
  const old = cluster.leader;
  expect(cluster.command(old, { type: 'removeVoter', id: old })).toEqual(DONE);
  expect(cluster.runFor('5s').status(old)).toMatchObject({ role: 'member', leader: cluster.leader, quorate: true });
  expect(cluster.start(old).runFor('5s').status(old).voters).not.toContain(old);
});

test('a change that cannot work is refused, and changes nothing', () => {
  const cluster = QuorumCluster.form({ members: 2 });
  const [down, up] = cluster.followers;
  cluster.kill(down).kill('m2').runFor('1s');
  const ask = (type, id) => cluster.command('m1', { type, id });
  expect([
    ask('removeVoter', up),
    ask('removeVoter', 'm1'),
    ask('addVoter', 'n9'),
    ask('addVoter', 'm2'),
    ask('transfer', down),
  ]).toEqual(['NO_QUORUM', 'UNKNOWN_MEMBER', 'UNKNOWN_MEMBER', 'VOTER_CHANGE_REFUSED', 'VOTER_CHANGE_REFUSED']);
  expect(cluster.command(up, { type: 'startRecovery', isConfirmed: true })).toBe('VOTER_CHANGE_REFUSED');
  expect(cluster.status('m1')).toMatchObject({ voters: ['n1', 'n2', 'n3'], generation: 0 });
});

test('without a majority a change fails promptly, and says whether it may have happened', () => {
  const cluster = QuorumCluster.form({ members: 2 }).kill('m2').runFor('1s');
  const { leader } = cluster;
  for (const host of cluster.followers) cluster.powerOff(host);
  const startMs = cluster.clock.nowMs;
  expect(cluster.command(leader, { type: 'evict', id: 'm2' })).toBe('OUTCOME_UNKNOWN');
  for (const host of [leader, 'm1']) expect(cluster.command(host, { type: 'evict', id: 'm2' })).toBe('NO_QUORUM');
  expect(cluster.clock.nowMs - startMs).toBeLessThan(3 * 2600);
  expect([cluster.status(leader).quorate, cluster.status('m1').quorate]).toEqual([false, false]);
});

describe.each([1, 2, 3])('seed %i', (seed) => {
  test('a voter with an emptied disk does not vote, says how to mend that, and loses nothing', () => {
    const cluster = QuorumCluster.form({ seed });
    const { leader } = cluster;
    const [emptied, lagging] = cluster.followers;
    const lease = cluster.isolate(lagging).hold('m1', 'job', 60_000);
    cluster
      .kill(leader)
      .start(emptied, { disk: new Disk(), seeds: [cluster.node('m1').addr] })
      .heal()
      .runFor('10s');
    expect(cluster.leaders).toEqual([]);
    expect(cluster.warnings(emptied)).toContainEqual(
      expect.objectContaining({ code: 'VOTER_STORE_LOST', message: expect.stringContaining(`quorum add ${emptied}`) }),
    );

    cluster.start(leader).runFor('5s');
    expect(cluster.command('m1', { type: 'addVoter', id: emptied })).toBe('VOTER_CHANGE_REFUSED');
    for (const type of ['removeVoter', 'addVoter', 'transfer'])
      expect(cluster.command('m1', { type, id: emptied })).toEqual(DONE);
    expect(cluster.command('m1', { type: 'listLeases', after: '' }).leases).toMatchObject([
      { name: 'job', token: lease.token },
    ]);
  });

  test('two blank replacements form no second quorum, and after a recovery from a lagging survivor tokens still rise', () => {
    const cluster = QuorumCluster.form({ seed, maxLeaseTtlMs: 20_000 });
    const [survivor, other] = cluster.followers;
    const lost = [cluster.leader, other];
    cluster.isolate(survivor);
    for (let n = 0; n < 20; n++) cluster.hold('m1', 'job').release();
    const missed = cluster.hold('m1', 'job', 20_000);
    const { epoch } = cluster.node('m1').quorum.machine.roster();
    for (const host of lost) cluster.powerOff(host);
    for (const host of lost) cluster.start(host, { disk: new Disk() });
    expect(cluster.heal().runFor('8s').leaders).toEqual([]);

    expect(cluster.command(survivor, { type: 'startRecovery', isConfirmed: false })).toMatchObject({
      generation: 1,
      droppedVoters: lost.toSorted(),
    });
    expect(cluster.runFor('1s').leaders).toEqual([]);
    cluster.command(survivor, { type: 'startRecovery', isConfirmed: true });
    const next = cluster.acquire(other, 'job');
    expect(cluster.untilGranted(next)).toBeGreaterThan(20_000);
    expect(next.token).toBeGreaterThan(missed.token);
    expect(cluster.node('m1').quorum.machine.roster().epoch).toBeGreaterThan(epoch);
    for (const id of lost) expect(cluster.command('m1', { type: 'addVoter', id })).toEqual(DONE);
  });

  test('voters that come back after a recovery stand down for good, and can be added again', () => {
    const cluster = QuorumCluster.form({ seed, maxLeaseTtlMs: 1000 }).kill('n1').kill('n2').runFor('3s');
    cluster.command('n3', { type: 'startRecovery', isConfirmed: true });
    expect(cluster.runFor('2s').start('n1').start('n2').runFor('10s').leaders).toEqual(['n3']);
    expect(cluster.node('n1').spec.disk.raft.hard.isSuperseded).toBe(true);
    expect(cluster.command('n3', { type: 'addVoter', id: 'n1' })).toEqual(DONE);
    expect(cluster.runFor('1s').status('n1')).toMatchObject({ role: 'follower', generation: 1, voters: ['n1', 'n3'] });
  });
});

test.each([
  ['during an election', (cluster) => cluster.kill(cluster.leader).runFor('1s')],
  ['behind one cut link', (cluster, voter) => cluster.split([voter], [cluster.leader]).runFor('10s')],
  ['when its own answers are slow', (cluster, voter) => cluster.cut({ from: [voter], delayMs: 2000 })],
  [
    'when it stands still through the roll call',
    (cluster, voter) => {
      cluster.clock.after(0.3, () => cluster.pause(voter));
      cluster.clock.after(4000, () => cluster.resume(voter));
      return cluster;
    },
  ],
])('a recovery is refused %s', (_, strike) => {
  const cluster = QuorumCluster.form({ electionTimeoutMs: 3000 });
  const [voter] = cluster.followers;
  expect(strike(cluster, voter).command(voter, { type: 'startRecovery', isConfirmed: true })).toBe(
    'VOTER_CHANGE_REFUSED',
  );
  expect(cluster.status(voter).generation).toBe(0);
});

test('a long election timeout does not make a refusal slow', () => {
  const cluster = QuorumCluster.form({ electionTimeoutMs: 20_000 }).kill('n1').kill('n2').runFor('30s');
  const startMs = cluster.clock.nowMs;
  expect(cluster.command('n3', { type: 'evict', id: 'n1' })).toBe('NO_QUORUM');
  expect(cluster.clock.nowMs - startMs).toBeLessThan(4000);
});

test('a voter with a full disk says so until it can write again, and the others go on', () => {
  const cluster = QuorumCluster.form();
  const [voter] = cluster.followers;
  cluster.node(voter).spec.disk.isFull = true;
  cluster.hold('m1', 'job');
  expect(cluster.runFor('1s').status(voter).problems).toEqual([expect.stringContaining('The disk is full')]);
  cluster.node(voter).spec.disk.isFull = false;
  expect(cluster.runFor('2s').status(voter).problems).toEqual([]);
});

test('a voter that is down stays a problem after gossip has forgotten it', () => {
  const cluster = QuorumCluster.form();
  const [lost] = cluster.followers;
  cluster.kill(lost).runFor('1s').node('m1').ask({ type: 'forgetMember', id: lost });
  expect(cluster.runFor('1s').status('m1').problems).toContainEqual(expect.stringContaining(`quorum remove ${lost}`));
});

describe('with a snapshot that takes a while to send', () => {
  function loaded() {
    const cluster = QuorumCluster.form({ compactAfterEntries: 100, maxLeaseTtlMs: 600_000 });
    const [absent] = cluster.followers;
    // The checkers would look at every lease again at each commit.
    cluster.onStep = undefined;
    cluster.kill(absent);
    for (let n = 0; n < 1500; n++) cluster.acquire(cluster.leader, String(n).padEnd(128, '.'), 600_000);
    return { cluster: cluster.runFor('1s').setLinkProfile({ delayMs: 60 }), absent };
  }

  test('a cordoned leader hands over only once its successor has caught up', () => {
    const { cluster, absent } = loaded();
    const { term, leader } = cluster.status('m1');
    // The other follower first, or it would be handed the lead in between.
    for (const id of [...cluster.followers.filter((id) => id !== absent), leader])
      cluster.runFor('500ms').node('m1').ask({ type: 'cordon', id, reason: '' });
    cluster.checkers.excuseLeader();
    expect(cluster.runFor('1s').start(absent).runFor('5s').status(absent)).toMatchObject({
      role: 'leader',
      term: term + 1,
    });
  });

  test('a newcomer catches up although the log keeps growing', () => {
    const { cluster } = loaded();
    const { leader, clock } = cluster;
    for (let n = 0; n < 1500; n++) clock.after(n * 5, () => cluster.acquire(leader, `more${n}`, 600_000));
    expect(cluster.command(leader, { type: 'addVoter', id: 'm1' })).toEqual(DONE);
  });
});

test('a leader with a full disk hands over, and its log stays short', () => {
  const cluster = QuorumCluster.form({ compactAfterEntries: 20 });
  const full = cluster.node(cluster.leader);
  full.spec.disk.isFull = true;
  for (let n = 0; n < 100; n++) cluster.hold('m1', 'job').release();
  const { lastIndex, snapshot } = full.quorum.raft.replica.log;
  expect([cluster.leader === full.host, lastIndex - snapshot.index < 30]).toEqual([false, true]);
});

test('a sole voter grants all that waited once its disk has room again', () => {
  const cluster = QuorumCluster.form({ voters: 1, members: 0 });
  cluster.onStep = undefined;
  cluster.node('n1').spec.disk.isFull = true;
  const claims = Array.from({ length: 4300 }, (_, n) => cluster.acquire('n1', `job${n}`, 60_000));
  cluster.runFor('100ms').node('n1').spec.disk.isFull = false;
  expect(cluster.runFor('2s') && claims.filter(({ token }) => !token)).toEqual([]);
});
