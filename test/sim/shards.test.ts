import { describe, expect, test } from 'vitest';
import { simulatedLoss } from '../../bench/work/simulated.js';
import { MAX_GROUPS, MAX_SHARDS } from '../../dist/protocol/shards/operations.js';
import { DONE } from './quorum-cluster.js';
import { draining, workCluster } from './work-cluster.js';

const ROOMS = { kind: 'shards', name: 'rooms', count: 256, weight: 1 };
const OWNERS = ['m1', 'm2', 'm3', 'm4'];

/** Four owners in balance, whose runs so far are `before`. */
function balanced(settings = {}, options = {}, work = draining(0)) {
  const cluster = workCluster({ members: 4, ...settings });
  for (const host of OWNERS) cluster.add(host, { ...ROOMS, ...options }, work);
  expect(cluster.runFor('8s').loads()).toEqual({ m1: 64, m2: 64, m3: 64, m4: 64 });
  const before = cluster.runs.length;
  return Object.assign(cluster, {
    moves: () => cluster.runs.length - before,
    untilAllRun: () => cluster.timeUntil(() => cluster.runs.filter(({ isValid }) => isValid).length === 256, '1m', 5),
  });
}

describe.for([
  ['voters', 3],
  ['a store', 0],
])('on %s', ([, voters]) => {
  test.for([
    ['stop', {}, 30],
    ['kill', {}, 6200],
    ['kill', { releaseOnCrash: true }, 250],
    ['powerOff', { releaseOnCrash: true }, 7500],
  ])('after the %s of an owner with %j, only its shards move, within %i ms', ([fault, options, limitMs]) => {
    const cluster = balanced({ voters }, options);
    cluster[fault](voters ? 'm1' : cluster.leader).runFor(1);
    expect(cluster.untilAllRun()).toBeLessThan(limitMs);
    expect([cluster.runFor('1m').moves(), Object.values(cluster.loads()).sort()]).toEqual([64, [85, 85, 86]]);
  });

  test.for([500, 1500, 8000, 25_000])('a rollout that overlaps for %i ms moves a shard about once', (overlapMs) => {
    const cluster = balanced({ voters });
    for (const host of OWNERS) {
      cluster.start(`new-${host}`, voters ? { seeds: [cluster.node('n1').addr] } : {}).add(`new-${host}`, ROOMS);
      cluster.runFor(overlapMs).stop(host).runFor(700);
    }
    expect(Object.values(cluster.runFor('1s').loads())).toEqual([64, 64, 64, 64]);
    expect(cluster.moves() / 256).toBeLessThanOrEqual(1.25);
  });
});

test('a minute after a slow rollout, the balance is prompt again', () => {
  const cluster = balanced({ members: 6 });
  cluster.add('m5', ROOMS);
  cluster.runFor('20s').stop('m1').runFor('62s').add('m6', ROOMS);
  expect(cluster.runFor('3s').loads().m6).toBe(51);
});

test('a crashed owner that is back before its ttl takes nothing from the others', () => {
  const cluster = balanced();
  cluster.powerOff('m1').runFor(500).start('m1').add('m1', ROOMS);
  expect([cluster.runFor('20s').moves(), cluster.loads().m1]).toEqual([64, 64]);
});

test('members that never stop coming and going hold the balance back for a minute at most', () => {
  const cluster = balanced({ members: 6 });
  cluster.add('m5', ROOMS);
  for (let second = 0; second < 65; second++) {
    const job = cluster.add('m6', ROOMS);
    cluster.runFor(500);
    job.stop();
    cluster.runFor(500);
  }
  expect(cluster.loads().m5).toBeGreaterThan(40);
});

test('a SUSPECT owner gets nothing new, and loses nothing', () => {
  const cluster = balanced({}, { ttlMs: 20_000 });
  cluster.pause('m1').runFor('3s').stop('m2').runFor('500ms');
  expect(cluster.loads()).toEqual({ m1: 64, m3: 96, m4: 96 });
  expect(Object.values(cluster.resume('m1').runFor('6s').loads()).sort()).toEqual([85, 85, 86]);
});

test('each shard moves when its own work has drained, and one that never does holds up no other', () => {
  const cluster = balanced({}, {}, (run) => draining(run.view.shard)(run));
  const [stuck] = cluster.runs.filter(({ isValid, host }) => isValid && host === 'm1');
  stuck.onAbort = undefined;
  cluster.command('m1', { type: 'cordon', id: 'm1' });
  expect([cluster.runFor('1s').loads().m1, cluster.moves()]).toEqual([1, 63]);
  expect([cluster.runFor('8s').ownerOf('rooms', stuck.view.shard), cluster.warnings('m1')]).toEqual(['m1', []]);
  expect([cluster.runFor('1200ms').loads().m1, cluster.moves()]).toEqual([undefined, 64]);
  expect(cluster.warnings('m1')).toMatchObject([{ code: 'DRAIN_TIMED_OUT' }]);
});

test('shares follow the weights, a router owns nothing, and a cordoned last owner keeps all', () => {
  const cluster = workCluster();
  for (const [host, weight] of [
    ['m1', 0],
    ['m2', 0.5],
    ['m3', 1.5],
  ])
    cluster.add(host, { ...ROOMS, weight });
  expect(cluster.runFor('5s').loads()).toEqual({ m2: 64, m3: 192 });
  for (const id of ['m2', 'm3']) cluster.runFor('1s').command(id, { type: 'cordon', id });
  expect(cluster.runFor('20s').loads()).toEqual({ m3: 256 });
});

test('another count is refused and moves nothing, until the group is dropped', () => {
  const cluster = workCluster();
  const drop = () => cluster.command('m3', { type: 'dropGroup', name: 'rooms' });
  const old = cluster.add('m1', { ...ROOMS, count: 4 });
  const other = cluster.runFor('1s').add('m2', { ...ROOMS, count: 8 });
  expect([cluster.runFor('20s').runs.length, other.refusal.code, drop()]).toEqual([
    4,
    'SHARD_COUNT_MISMATCH',
    'STILL_IN_USE',
  ]);
  expect(cluster.warnings('m2')).toMatchObject([{ code: 'SHARD_COUNT_MISMATCH' }]);
  old.stop();
  expect([cluster.runFor('20s').loads(), drop()]).toEqual([{}, DONE]);
  expect([cluster.runFor('3s').loads(), other.refusal]).toEqual([{ m2: 8 }, undefined]);
});

test('of two that make a group at once with different counts, one runs', () => {
  const cluster = workCluster();
  const jobs = [cluster.add('m1', { ...ROOMS, count: 4 }), cluster.add('m2', { ...ROOMS, count: 8 })];
  cluster.runFor('10s');
  const [winner, ...others] = jobs.filter(({ refusal }) => !refusal);
  expect([cluster.loads(), others]).toEqual([{ [winner.node.host]: winner.spec.count }, []]);
});

test.for([
  [4, MAX_SHARDS],
  [MAX_GROUPS, 2],
])('%i groups of %i shards are held through a restart of every voter, and one more is refused', ([groups, count]) => {
  const cluster = workCluster({ compactAfterEntries: 20 });
  for (let n = 0; n < groups; n++)
    for (const host of ['m1', 'm2']) cluster.add(host, { ...ROOMS, name: `g${n}`, count });
  const extra = cluster.runFor('6s').add('m3', { ...ROOMS, count: 1 });
  const { length } = cluster.runs;
  for (const host of ['n1', 'n2', 'n3']) cluster.start(host).runFor('3s');
  expect([cluster.loads(`g${groups - 1}`), cluster.runs.length]).toEqual([{ m1: count / 2, m2: count / 2 }, length]);
  expect(extra.refusal.code).toBe('LIMIT_EXCEEDED');
  expect(cluster.stop('m1').runFor('1s').loads('g0')).toEqual({ m2: count });
});

test('an idle group writes nothing', () => {
  const cluster = balanced({ voters: 0 });
  const { head } = cluster.store;
  expect(cluster.runFor('2m').store.head).toBe(head);
});

test('with 16,384 shards on 100 members, a loss settles within the ttl and a second, and only its shards move', () => {
  const { settledMs, othersMoved } = simulatedLoss({ members: 100, count: 16_384, seed: 1 });
  expect([settledMs < 6000, othersMoved]).toEqual([true, 0]);
});
