import { describe, expect, test } from 'vitest';
import { Disk } from '../../dist/sim/disk.js';
import { DONE, QuorumCluster } from './quorum-cluster.js';

const leaderEvents = (cluster, by) =>
  cluster.sightings.filter((s) => s.by === by && s.event.event === 'leader').map(({ event }) => event.leader);

describe.each([1, 2, 3])('seed %i', (seed) => {
  test.each([
    ['hears nothing', (cluster, follower) => cluster.cut({ to: [follower] })],
    ['has lost only its link to the leader', (cluster, follower) => cluster.split([follower], [cluster.leader])],
  ])('one of five voters that %s changes neither term nor leader', (_, strike) => {
    const cluster = QuorumCluster.form({ voters: 5, seed });
    const { leader, term } = cluster.status('n1');
    const [follower] = cluster.followers;
    strike(cluster, follower).runFor('20s');
    expect(cluster.status(follower)).toMatchObject({ term, quorate: false });
    cluster.heal().runFor('8s');
    for (const { host } of cluster.up) expect(cluster.status(host)).toMatchObject({ leader, term, quorate: true });
  });

  test('a voter that missed several elections returns just as the leader dies, and a leader is elected', () => {
    const cluster = QuorumCluster.form({ seed });
    const [absent, other] = cluster.followers;
    cluster.isolate(absent).runFor('1s');
    for (let times = 0; times < 3; times++) expect(cluster.command(other, { type: 'transfer', id: '' })).toEqual(DONE);
    cluster.kill(cluster.runFor('5s').leader).heal();
    expect(cluster.timeUntil(() => cluster.leader, '1m')).toBeLessThan(6000);
  });

  test('with one of three down, a leader that stalls past its lease is followed by a new election', () => {
    const cluster = QuorumCluster.form({ seed });
    const { leader, term } = cluster.status('n1');
    cluster.kill(cluster.followers[0]).pause(leader).runFor('3s').resume(leader);
    expect(cluster.leaders).toEqual([]);
    expect(cluster.runFor('4s').status(cluster.leader).term).toBeGreaterThan(term);
  });

  test('a leader that is cut off steps down before another is elected', () => {
    const cluster = QuorumCluster.form({ seed });
    const old = cluster.leader;
    const seen = [];
    cluster
      .isolate(old)
      .timeUntil(() => void seen.push(cluster.leaders.map((id) => (id === old ? 'old' : 'new')).join()), '3s', 1);
    expect(seen.filter((leaders, n) => leaders !== seen[n - 1])).toEqual(['old', '', 'new']);
    expect(cluster.status(old)).toMatchObject({ leader: null, quorate: false });
    expect(leaderEvents(cluster, 'm1').at(-1)).toBe(cluster.leader);
  });

  test('a leader grants and renews nothing from the start of a handover, however late it hears of its successor', () => {
    const cluster = QuorumCluster.form({ seed });
    const old = cluster.leader;
    const held = cluster.hold(old, 'held', 2000);
    const served = [];
    let isHandingOver = false;
    cluster.eavesdroppers.add((node, { body }) => {
      isHandingOver ||= body.payload?.type === 'timeoutNow';
      if (isHandingOver && node.host === old && body.result?.type === 'held') served.push(body);
    });
    cluster.cut({ to: [old], delayMs: 400 }).checkers.excuseLeader();
    cluster.node(old).ask({ type: 'transfer', id: '' });
    cluster.runFor(1);
    const [local, remote] = [cluster.acquire(old, 'local'), cluster.acquire('m1', 'remote')];
    expect(cluster.runFor('350ms').leaders).not.toContain(old);
    expect(local.token).toBeUndefined();
    cluster.runFor('3s');
    expect(isHandingOver).toBe(true);
    expect([served, held.isValid, local.isValid, remote.isValid]).toEqual([[], true, true, true]);
  });

  test('power lost on every voter at once, in mid-write, loses no grant', () => {
    const cluster = QuorumCluster.form({ seed });
    for (let round = 0; round < 12; round++) {
      const leases = [...'abcdef'].map((name) => cluster.runFor(0.7).acquire('m1', `${round}${name}`, 60_000));
      cluster.runFor(round * 0.5);
      for (const host of ['n1', 'n2', 'n3']) cluster.powerOff(host);
      const acknowledged =
        cluster.runFor('10ms') && leases.filter(({ token }) => token).map(({ name, token }) => ({ name, token }));
      for (const host of ['n1', 'n2', 'n3']) cluster.start(host);
      const listed = cluster.runFor('3s').command('n1', { type: 'listLeases', after: '' }).leases;
      expect(listed.map(({ name, token }) => ({ name, token }))).toEqual(expect.arrayContaining(acknowledged));
      expect(acknowledged.length > 0 || round < 11).toBe(true);
    }
  });
});

test('a new leader serves within 1.2 s of a crash, at the median', () => {
  const cluster = QuorumCluster.form();
  const timesMs = Array.from({ length: 11 }, (_, n) => {
    const old = cluster.leader;
    const tookMs = cluster.kill(old).untilGranted(cluster.acquire('m1', `job${n}`));
    cluster.start(old).runFor('3s');
    return tookMs;
  });
  expect(timesMs.sort((a, b) => a - b)[5]).toBeLessThan(1200);
});

test.each([
  ['is stopped', (cluster, leader) => cluster.stop(leader)],
  ['is cordoned', (cluster, leader) => cluster.node('m1').ask({ type: 'cordon', id: leader, reason: '' })],
])('a leader that %s hands over at once, and stays a voter', (_, act) => {
  const cluster = QuorumCluster.form();
  const old = cluster.leader;
  cluster.checkers.excuseLeader();
  act(cluster, old);
  expect(cluster.runFor('50ms').leaders).toEqual([expect.not.stringMatching(old)]);
  expect(cluster.status('m1').voters).toEqual(['n1', 'n2', 'n3']);
});

test('an election timeout under five round trips is reported', () => {
  const cluster = QuorumCluster.form().setLinkProfile({ delayMs: 120 }).runFor('10s');
  expect(cluster.warnings(cluster.leader)).toMatchObject([
    { code: 'TIMEOUT_TOO_TIGHT', message: expect.stringMatching(/to 2[45]00 or more/) },
  ]);
});

describe('the bootstrap', () => {
  test('waits for every listed voter, and says for which', () => {
    const cluster = new QuorumCluster({ seed: 1, quorum: { voters: ['n1', 'n2', 'n3'] } })
      .record()
      .start('n1')
      .start('n2')
      .runFor('10s');
    expect(cluster.status('n2')).toMatchObject({ quorate: false, problems: [expect.stringContaining('Start "n3"')] });
    expect(cluster.warnings('n1')).toMatchObject([{ code: 'QUORUM_NOT_FOUNDED' }]);
    expect(cluster.start('n3').runFor('1s').leaders).toHaveLength(1);
  });

  test('is refused while the voters list different voters', () => {
    const cluster = new QuorumCluster({ seed: 1, quorum: { voters: ['n1', 'n2'] } }).start('n1');
    cluster.start('n2', { quorum: { ...cluster.node('n1').spec.quorum, voters: ['n1', 'n2', 'n3'] } }).runFor('10s');
    expect([cluster.leaders, cluster.status('n1').problems]).toEqual([
      [],
      [expect.stringContaining('"n2" lists other voters')],
    ]);
  });

  test('needs nobody else when there is one voter, whose tokens rise across a restart', () => {
    const cluster = QuorumCluster.form({ voters: 1, members: 0 });
    const { token } = cluster.hold('n1', 'job');
    expect(cluster.powerOff('n1').start('n1').hold('n1', 'job').token).toBeGreaterThan(token);
  });

  test('does not happen twice when every voter is replaced while other members live on', () => {
    const cluster = QuorumCluster.form();
    for (const host of ['n1', 'n2', 'n3']) cluster.powerOff(host);
    for (const host of ['n1', 'n2', 'n3']) cluster.start(host, { disk: new Disk(), seeds: [cluster.node('m1').addr] });
    expect(cluster.runFor('20s').leaders).toEqual([]);
  });
});

describe('a sole first voter that has lost its disk, after the quorum grew', () => {
  function grown(options) {
    const cluster = QuorumCluster.form({ voters: 1, members: 2, ...options });
    for (const id of ['m1', 'm2']) expect(cluster.command('n1', { type: 'addVoter', id })).toEqual(DONE);
    return cluster.runFor('1s').powerOff('n1').runFor('5s');
  }

  test.each([1, 2, 3, 4])('bootstraps no second one, however far off or late its seed is (seed %i)', (seed) => {
    const cluster = grown({ seed, linkProfile: { delayMs: 90 } });
    if (seed % 2) cluster.isolate('n1');
    cluster.start('n1', { disk: new Disk(), seeds: [cluster.node('m1').addr] }).runFor('5s');
    expect(cluster.heal().runFor('10s').status('n1')).toMatchObject({ role: 'member', voters: ['m1', 'm2', 'n1'] });
  });

  test.each(['1s', '10s', '1m'])('asks the members before it bootstraps, after waiting %s for its seed', (wait) => {
    const cluster = grown({ linkProfile: { delayMs: 90 } }).isolate('n1');
    cluster.start('n1', { disk: new Disk(), seeds: [cluster.node('m1').addr] }).runFor(wait);
    expect(cluster.heal().runFor('15s').status('n1')).toMatchObject({ role: 'member', voters: ['m1', 'm2', 'n1'] });
  });

  test('with no seed to ask may bootstrap one, and then neither side grants once they meet', () => {
    const cluster = grown();
    cluster.onStep = undefined;
    cluster.isolate('n1').start('n1', { disk: new Disk() }).runFor('5s').heal().runFor('5s');
    const claims = ['n1', 'm1'].map((host) => cluster.acquire(host, 'job'));
    expect(cluster.runFor('1m') && claims.map(({ token }) => token)).toEqual([undefined, undefined]);
    expect(cluster.status('m1').problems).toContainEqual(expect.stringContaining('follows another quorum'));
  });
});
