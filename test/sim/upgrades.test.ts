import { expect, test } from 'vitest';
import { COMMAND_LEVELS } from '../../dist/protocol/quorum/commands.js';
import { DONE, QuorumCluster } from './quorum-cluster.js';

/** A cluster of the version before the one that brought this kind of command. */
const before = (type, options = {}) =>
  QuorumCluster.form({ commandLevels: { ...COMMAND_LEVELS, [type]: 1 }, featureLevel: 0, ...options });

const restartAt = (cluster, host, featureLevel) =>
  cluster.start(host, { quorum: { ...cluster.node(host).spec.quorum, featureLevel } }).runFor('4s');

function failureOfGrant(cluster) {
  const lease = cluster.acquire('m1', 'job');
  cluster.runFor('1s');
  lease.release();
  return lease.token === undefined ? lease.failure : undefined;
}

test('a new kind of entry waits for the last voter, the call names those to upgrade, and the old kinds go on', () => {
  const cluster = before('grant');
  for (const [host, says] of [
    ['m1', 'Upgrade "n1", "n2", "n3",'],
    ['n1', 'Upgrade "n2", "n3",'],
    ['n2', 'Upgrade "n3",'],
  ]) {
    expect(failureOfGrant(restartAt(cluster, host, 1))).toMatchObject({
      code: 'NOT_SUPPORTED',
      message: expect.stringContaining(says),
    });
    expect(cluster.start(`after ${host}`).runFor('1s').roster('n3')).toContain(`after ${host}`);
  }
  expect(failureOfGrant(restartAt(cluster, 'n3', 1))).toBeUndefined();
});

test('once the voters have agreed on a level, a new leader need not hear from one that is down', () => {
  const cluster = before('grant', { compactAfterEntries: 2 });
  for (const host of ['n1', 'n2', 'n3']) restartAt(cluster, host, 1);
  expect(failureOfGrant(cluster.kill(cluster.leader).runFor('3s'))).toBeUndefined();
});

test('a new cluster starts at the level of its voters', () => {
  const cluster = before('grant', { featureLevel: 1 });
  expect(cluster.node('n1').spec.disk.raft.snapshot.changes).toContainEqual(
    expect.objectContaining({ featureLevel: 1 }),
  );
});

test('an older member is not made a voter, and a voter that is rolled back is named', () => {
  const cluster = restartAt(before('grant', { featureLevel: 1 }), 'm1', 0);
  expect(cluster.command('n1', { type: 'addVoter', id: 'm1' })).toBe('VOTER_CHANGE_REFUSED');
  expect(restartAt(cluster, 'm1', 1).command('n1', { type: 'addVoter', id: 'm1' })).toEqual(DONE);

  restartAt(cluster, 'm1', 0);
  expect(cluster.status(cluster.leader).problems).toEqual([expect.stringContaining('Upgrade "m1"')]);
  expect(failureOfGrant(cluster).code).toBe('NOT_SUPPORTED');
});

test('what a leader would propose by itself waits too, with a warning', () => {
  const cluster = before('roster').start('late').runFor('1m');
  expect(cluster.warnings(cluster.leader)).toContainEqual(expect.objectContaining({ code: 'UPGRADE_PENDING' }));
  expect(cluster.roster('n1')).toEqual([]);
  for (const host of ['n1', 'n2', 'n3']) restartAt(cluster, host, 1);
  expect(cluster.roster('n1')).toContain('late');
});

test('an older member that is still catching up when the last voter is upgraded is not made a voter', () => {
  const cluster = before('grant');
  for (const host of ['n1', 'n2']) restartAt(cluster, host, 1);
  cluster.command('n1', { type: 'transfer', id: 'n1' });
  const { leadership } = cluster.runFor('2s').node('n1').quorum.raft;
  const addition = cluster.node('n1').ask({ type: 'addVoter', id: 'm1' });
  cluster.timeUntil(() => leadership.follower('m1') !== undefined, '2s', 0.1);
  cluster.cut({ from: ['n1'], to: ['m1'] });
  cluster.start('n3', { quorum: { ...cluster.node('n3').spec.quorum, featureLevel: 1 } });
  cluster.timeUntil(() => leadership.votersBelow(1).length === 0, '4s', 1);
  const lease = cluster.acquire('n1', 'job');
  cluster.runFor('200ms');
  expect(lease.token).toBeDefined();

  cluster.heal();
  cluster.timeUntil(() => addition.outcome, '10s', 1);
  expect(addition.outcome.failure?.message).toContain('"m1" runs an older version');
});
