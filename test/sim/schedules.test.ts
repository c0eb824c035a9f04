import { expect, test } from 'vitest';
import { MAX_SCHEDULES } from '../../dist/protocol/schedules/operations.js';
import { workCluster } from './work-cluster.js';

const HOUR_MS = 3_600_000;
const YEAR_MS = 365 * 24 * HOUR_MS;

const every = (periodMs: number, name = 'report') => ({
  kind: 'schedule',
  name,
  nextTick: (afterMs: number) => (Math.floor(afterMs / periodMs) + 1) * periodMs,
});
const taking = (spanMs: number) => (run) => run.job.node.process.runAfter(spanMs, () => run.settle());
const stepsOf = (runs) => runs.slice(1).map(({ view }, at) => view.tickMs - runs[at].view.tickMs);
const latenessOf = ({ atMs, view }) => atMs - view.tickMs;

function ticking(periodMs: number, settings = {}, hosts = ['m1', 'm2', 'm3']) {
  const cluster = workCluster(settings);
  for (const host of hosts) cluster.runFor(20).add(host, every(periodMs), taking(10));
  return cluster;
}

test.for([3, 0])('with %i voters each tick runs once and on time, through a restart of every member', (voters) => {
  const cluster = ticking(1000, { voters });
  for (const host of ['m1', 'm2', 'm3'])
    cluster.runFor(3100).stop(host).runFor(300).start(host).add(host, every(1000), taking(10));
  expect(new Set(stepsOf(cluster.runFor('3s').runs))).toEqual(new Set([1000]));
  expect(new Set(cluster.runs.map(({ host }) => host)).size).toBe(3);
  expect(cluster.runs.map(latenessOf).filter((ms) => ms < 0 || ms > 100)).toEqual([]);
});

test('ticks that come due while one runs are skipped', () => {
  const cluster = workCluster();
  for (const host of ['m1', 'm2']) cluster.add(host, every(1000), taking(2500));
  expect(stepsOf(cluster.runFor('11s').runs)).toEqual([3000, 3000, 3000]);
});

test('a tick whose owner has just crashed is run late by the next', () => {
  const cluster = ticking(60_000);
  cluster.timeUntil(() => cluster.runs.length > 0, '2m');
  const { runs } = cluster.runFor('59s').kill('m1').runFor('10s');
  expect([stepsOf(runs), runs[1].host]).toEqual([[60_000], 'm2']);
  expect(latenessOf(runs[1])).toBeGreaterThan(2000);
});

test.for([
  [10_000, 31_000, [30_000]],
  [300_000, 330_000, [300_000]],
  [300_000, 400_000, []],
])('with a tick each %i ms, after an outage of %i ms only one that is in time runs', ([periodMs, outageMs, steps]) => {
  const cluster = ticking(periodMs, {}, ['m1']);
  cluster.timeUntil(() => cluster.runs.length > 0, '6m', 100);
  cluster.kill('n1').kill('n2').runFor(outageMs).start('n1').runFor('8500ms');
  expect(stepsOf(cluster.runs)).toEqual(steps);
});

test('a long wait ends on time, although the owner’s clock is slow', () => {
  const cluster = ticking(300_000, { driftOf: (host) => (host === 'm1' ? -0.1 : 0) });
  cluster.timeUntil(() => cluster.runs.length > 0, '6m', 100);
  expect(latenessOf(cluster.runs[0])).toSatisfy((ms) => ms >= 0 && ms < 300);
});

test.for([
  ['the owner', HOUR_MS, 3, 3],
  ['the owner', -HOUR_MS, 3, 3],
  ['the leader', YEAR_MS, 3, 3],
  ['the leader', -YEAR_MS, 0, 3],
  ['the leader', HOUR_MS, 0, 2],
  ['the leader', -HOUR_MS, 0, 2],
])(
  'the clock of %s is out by %i ms, with %i voters and %i members, and ticks go on as before',
  ([who, errorMs, voters, members]) => {
    const cluster = ticking(1000, { voters, members }, ['m1', 'm2']).runFor('3s');
    cluster.node(who === 'the owner' ? 'm1' : cluster.leader).spec.wallClock.errorMs = errorMs;
    const { runs } = cluster.runFor('10s');
    expect([runs.length, new Set(stepsOf(runs))]).toEqual([13, new Set([1000])]);
    expect(runs.map(latenessOf).filter((ms) => ms < 0 || ms > 100)).toEqual([]);
  },
);

test('a node that ran alone with its clock ahead blocks no later tick, and those that it ran are not run again', () => {
  const cluster = ticking(1000, { voters: 1, members: 0 }, ['n1']).runFor('5s');
  const { wallClock } = cluster.node('n1').spec;
  wallClock.errorMs = 60_000;
  const early = cluster.runFor('10s').runs.filter((run) => latenessOf(run) < -1000).length;
  wallClock.errorMs = 0;
  expect([early > 8, latenessOf(cluster.runFor('5s').runs.at(-1))]).toEqual([true, expect.closeTo(0, -2)]);
  expect(cluster.wallClockMs() - cluster.runFor('70s').runs.at(-1).view.tickMs).toBeLessThan(1000);
});

test('a node whose clock is ahead stops running ticks early once a second member joins, and the leader says so', () => {
  const cluster = ticking(1000, { voters: 1, members: 0 }, []);
  cluster.node('n1').spec.wallClock.errorMs = HOUR_MS;
  cluster.add('n1', every(1000), taking(10));
  const alone = cluster.runFor('3s').start('m1').runFor('1s').runs.length;
  const lateness = cluster.runFor('5s').runs.slice(alone).map(latenessOf);
  expect([lateness.length >= 4, lateness.filter((ms) => ms < 0 || ms > 1000)]).toEqual([true, []]);
  expect(cluster.warnings('n1')).toMatchObject([
    { code: 'CLOCK_SKEW', message: expect.stringContaining('"n1" is 3600 s ahead') },
  ]);
});

test('no tick is lost, wherever in its claim a stop comes', () => {
  const cluster = ticking(1000, {}, []);
  let job = cluster.add('m1', every(1000), taking(10));
  for (let offsetMs = -2; offsetMs < 12; offsetMs += 0.5) {
    const next = cluster.runFor(500).add(job.node.host === 'm1' ? 'm2' : 'm1', every(1000), taking(10));
    cluster.runFor(1000 - (cluster.wallClockMs() % 1000) + offsetMs);
    job.stop();
    job = next;
  }
  expect([cluster.runFor(500).runs.length >= 28, new Set(stepsOf(cluster.runs))]).toEqual([true, new Set([1000])]);
});

/** Whether a run under this cooldown may begin. */
function cooledDown(cluster, name: string, cooldownMs: number, host = 'm1') {
  const lease = cluster.hold(host, name);
  const verdict = cluster.command(host, { type: 'claimRun', name, token: lease.token, cooldownMs });
  lease.release();
  return verdict.type ? verdict.token > 0 : verdict;
}

test('a cooldown counts from the last start on any host, and outlasts the leader', () => {
  const cluster = workCluster();
  expect(cooledDown(cluster, 'backup', 60_000)).toBe(true);
  cluster.kill(cluster.leader).node('m2').spec.wallClock.errorMs = HOUR_MS;
  expect(cooledDown(cluster.runFor('58s'), 'backup', 60_000, 'm2')).toBe(false);
  expect(cooledDown(cluster.runFor('2s'), 'backup', 60_000, 'm3')).toBe(true);
  cluster.runFor(50).command('m1', { type: 'dropSchedule', name: 'backup' });
  expect(cooledDown(cluster, 'backup', 60_000)).toBe(true);
});

test('the limit on schedules can be held, and a cooldown that has passed makes way', () => {
  const cluster = workCluster();
  expect(cooledDown(cluster, 'old', 70_000)).toBe(true);
  for (let n = 1; n < MAX_SCHEDULES; n++) cluster.add('m2', every(30_000, `job ${n}`), taking(1));
  expect(cooledDown(cluster.runFor('1s'), 'new', 1000)).toBe('LIMIT_EXCEEDED');
  expect(cluster.command('m1', { type: 'dropSchedule', name: 'job 1' })).toBe('STILL_IN_USE');
  expect(cooledDown(cluster.runFor('70s'), 'new', 1000)).toBe(true);
  expect(cluster.runs).toHaveLength(2 * (MAX_SCHEDULES - 1));
});
