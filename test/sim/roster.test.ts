import { expect, test } from 'vitest';
import { DONE, QuorumCluster } from './quorum-cluster.js';

const rosterEvents = (cluster, by) =>
  cluster.sightings.filter((s) => s.by === by && s.event.event === 'roster').map(({ event }) => event);

test('a newcomer is admitted, and every member is told with a higher epoch', () => {
  const cluster = QuorumCluster.form({ members: 17 });
  const { epoch } = cluster.node('n1').quorum.machine.roster();
  cluster.start('late').runFor('500ms');
  for (const { host } of cluster.up.slice(0, -1))
    expect(rosterEvents(cluster, host)).toMatchObject([{ epoch: epoch + 1, admitted: ['late'], evicted: [] }]);
  expect(cluster.roster('late')).toHaveLength(21);
});

test('a member is evicted only after it has been DEAD for evictAfterMs, even if gossip reaps it first', () => {
  const cluster = QuorumCluster.form({ members: 3, evictAfterMs: 40_000 });
  cluster.settings.reapAfterMs = 5000;
  expect(cluster.stop('m1').runFor('39s').roster('m2')).toContain('m1');
  expect(cluster.runFor('2s').roster('m2')).not.toContain('m1');
});

test('a cordoned member is never evicted automatically', () => {
  const cluster = QuorumCluster.form({ members: 3, evictAfterMs: 2000 });
  cluster.node('n1').ask({ type: 'cordon', id: 'm1', reason: '' });
  expect(cluster.runFor('1s').kill('m1').runFor('30s').roster('m2')).toContain('m1');
});

test('leaving takes a member off at once, and it is admitted again only when it returns', () => {
  const cluster = QuorumCluster.form();
  expect(cluster.command('m1', { type: 'leaveRoster' })).toEqual(DONE);
  expect(cluster.runFor('1s').stop('m1').runFor('1s').roster('n2')).not.toContain('m1');
  expect(cluster.start('m1').runFor('1s').roster('n2')).toContain('m1');
});

test('an operator may evict a DEAD member, and no other', () => {
  const cluster = QuorumCluster.form({ members: 2 }).kill('m2').runFor('1s');
  expect(['m1', 'm2', 'm2'].map((id) => cluster.command('n1', { type: 'evict', id }))).toEqual([
    'MEMBER_NOT_DEAD',
    DONE,
    'UNKNOWN_MEMBER',
  ]);
});

test('when 40% vanish nobody is evicted, status says why, and the last to return is not punished', () => {
  const cluster = QuorumCluster.form({ members: 7, evictAfterMs: 5000 });
  for (const host of ['m1', 'm2', 'm3', 'm4']) cluster.powerOff(host);
  expect(cluster.runFor('50s').status('m5').problems).toEqual([
    expect.stringContaining("4 of the roster's 10 members are down"),
  ]);
  for (const host of ['m1', 'm2', 'm3', 'm4']) cluster.start(host).runFor('1s');
  expect(rosterEvents(cluster.runFor('10s'), 'm5')).toEqual([]);
});

test('a restarted voter shows its roster before there is a leader', () => {
  const cluster = QuorumCluster.form();
  for (const { host } of cluster.up) cluster.powerOff(host);
  expect(cluster.start('n2').runFor('10ms').roster('n2')).toEqual(['m1', 'n1', 'n2', 'n3']);
});

test('a roster of several pages reaches members that never ask the leader', () => {
  const cluster = QuorumCluster.form({ members: 2 });
  const { quorum } = cluster.node(cluster.leader);
  for (let n = 0; n < 700; n++)
    quorum.machine.view.update({ event: 'member', id: `x${n}`, addr: '10.9.9.9:1', status: 'ALIVE' }, 0);
  expect(cluster.runFor('3s').roster('m2')).toHaveLength(705);
});

test('goodbyes never pause eviction, however many there are', () => {
  const cluster = QuorumCluster.form({ members: 4, evictAfterMs: 20_000 });
  for (const host of ['m1', 'm2', 'm3', 'm4']) cluster.stop(host);
  expect(cluster.runFor('10s').status('n1').problems).toEqual([]);
  expect(cluster.runFor('11s').roster('n1')).toEqual(['n1', 'n2', 'n3']);
});

test('three rollouts that rename every member but the voters leave a clean roster', () => {
  const cluster = QuorumCluster.form({ members: 0 });
  const pods = (release) => [1, 2, 3, 4].map((n) => `app-${release}-${n}`);
  for (const host of pods(0)) cluster.start(host);
  for (const release of [1, 2, 3]) {
    for (const [n, host] of pods(release).entries())
      cluster
        .start(host)
        .runFor('2s')
        .stop(pods(release - 1)[n])
        .runFor('1s');
    for (const { host } of cluster.up) expect(cluster.status(host).problems).toEqual([]);
  }
  expect(cluster.runFor('301s').roster('n1')).toEqual([...pods(3), 'n1', 'n2', 'n3']);
});

test('the pause ends for members that stay away twelve times evictAfterMs', () => {
  const cluster = QuorumCluster.form({ members: 3, evictAfterMs: 5000 });
  for (const host of ['m1', 'm2', 'm3']) cluster.kill(host);
  expect(cluster.runFor('59s').status('n1').problems).toEqual([expect.stringContaining('DEAD for 60 s')]);
  expect(cluster.runFor('12s').roster('n1')).toEqual(['n1', 'n2', 'n3']);
  expect(cluster.status('n1').problems).toEqual([]);
});
