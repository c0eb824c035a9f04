import { expect, test } from 'vitest';
import { Disk } from '../../dist/sim/disk.js';
import { STORE_HOST } from '../../dist/sim/store.js';
import { DONE, QuorumCluster } from './quorum-cluster.js';

const form = (settings = {}) => QuorumCluster.form({ voters: 0, members: 5, ...settings });
const othersOf = (cluster) => cluster.up.map(({ host }) => host).filter((host) => host !== cluster.leader);
const termOf = (cluster) => JSON.parse(cluster.store.head).term;

test.for([
  ['kill', 150],
  ['stop', 20],
  ['powerOff', 3000],
])('after a %s of the leader another grants within %i ms, and no lease is lost', ([fault, limitMs]) => {
  const cluster = form();
  const [host] = othersOf(cluster).toReversed();
  const kept = cluster.hold(host, 'kept');
  cluster[fault](cluster.leader).runFor(5);
  expect(cluster.untilGranted(cluster.acquire(host, 'next'))).toBeLessThan(limitMs);
  expect([cluster.runFor('10s').leaders.length, kept.isValid, termOf(cluster)]).toEqual([1, true, 2]);
});

test.for([1, 2, 3, 4, 5])('a store that is down for 2 s costs no lease of 5 s (seed %i)', (seed) => {
  const cluster = form({ seed });
  const leases = cluster.up.map(({ host }) => cluster.runFor(250).hold(host, host));
  cluster.store.state = 'down';
  cluster.runFor('2s').store.state = 'up';
  cluster.runFor('10s');
  expect(leases.filter(({ isValid }) => !isValid)).toEqual([]);
});

test.for([
  [1, 'the other side', 1],
  [2, 'the other side', 1],
  ...[1, 2, 3, 4, 5, 6].map((seed) => [3, 'its own side', seed]),
  [4, 'its own side', 1],
])(
  'with %i of 6 members beside the leader’s half of a partition, %s leads, and stays so (seed %i)',
  ([size, side, seed]) => {
    const cluster = form({ members: 6, seed });
    const { leader } = cluster;
    const own = [leader, ...othersOf(cluster).slice(0, size - 1)];
    const others = othersOf(cluster).slice(size - 1);
    cluster.split(own, others).runFor('2m');
    expect([side === 'its own side' ? own : others, termOf(cluster)]).toEqual([
      expect.arrayContaining([cluster.leader]),
      side === 'its own side' ? 1 : 2,
    ]);
  },
);

test('a member that is cut from the leader alone is served through another', () => {
  const cluster = form();
  const [host] = othersOf(cluster);
  cluster.split([host], [cluster.leader]).runFor('10s').hold(host, 'job');
  expect(termOf(cluster)).toBe(1);
});

test('a cordoned leader stays while nobody else reaches the store', () => {
  const cluster = form();
  const { leader } = cluster;
  cluster.split(othersOf(cluster), [STORE_HOST]).command(leader, { type: 'cordon', id: leader });
  expect(cluster.runFor('10s').leader).toBe(leader);
  expect(cluster.heal().runFor('10s').leader).not.toBe(leader);
});

test('the one member that reaches the store is found, wherever it stands in line', () => {
  const cluster = form({ members: 8 });
  const { leader } = cluster;
  const others = othersOf(cluster);
  const last = others.pop();
  cluster.split(others, [STORE_HOST]).command(last, { type: 'cordon', id: leader });
  expect(cluster.runFor('30s').leader).toBe(last);
});

test('a transfer hands over the true deadlines', () => {
  const cluster = form();
  const [holder, rival] = othersOf(cluster);
  cluster.hold(holder, 'job', 20_000);
  cluster.pause(holder).runFor('8s');
  expect(cluster.command(rival, { type: 'transfer', id: rival })).toEqual(DONE);
  expect(cluster.untilGranted(cluster.acquire(rival, 'job'))).toBeLessThan(12_500);
});

test('a leader that has just handed over takes the lead back at once, if it is asked to', () => {
  const cluster = form();
  const { leader } = cluster;
  const [other] = othersOf(cluster);
  for (const id of [other, leader]) {
    expect(cluster.command(other, { type: 'transfer', id })).toEqual(DONE);
    expect(cluster.runFor(50).leader).toBe(id);
  }
  expect(termOf(cluster)).toBe(3);
});

test('a leader that has just handed over takes its turn if its successor crashes', () => {
  const cluster = form({ members: 2 });
  const { leader } = cluster;
  const [other] = othersOf(cluster);
  cluster.command(other, { type: 'transfer', id: other });
  cluster.runFor('1s').kill(other);
  expect(cluster.untilGranted(cluster.runFor(5).acquire(leader, 'job'))).toBeLessThan(150);
});

test('a newcomer with the leader’s id finds it through the store, and stops', () => {
  const cluster = form();
  const { leader } = cluster;
  cluster.start('twin', { id: leader }).runFor('10s');
  expect([cluster.node('twin').failure?.code, cluster.leader, termOf(cluster)]).toEqual(['DUPLICATE_ID', leader, 1]);
});

test('a stale read costs a term, and no generation', () => {
  const cluster = form();
  const stale = cluster.store.head;
  const kept = cluster.hold('m1', 'kept');
  cluster.checkers.excuseLeader();
  for (let reads = 0; reads < 20; reads++) cluster.runFor(20).store.staleHead = stale;
  cluster.runFor('5s').hold('m2', 'next');
  expect([cluster.status('m1').generation, kept.isValid]).toEqual([0, true]);
});

test('a raised generation takes over from a running leader, keeps the roster, and waits out its leases', () => {
  const cluster = form({ maxLeaseTtlMs: 10_000 });
  const old = cluster.hold('m1', 'job', 10_000);
  cluster.checkers.excuseLeader();
  cluster.pause('m1').start('m6', { quorum: { ...cluster.quorumSettings, generation: 1 } });
  cluster.checkers.excuseLeader();
  expect(cluster.untilGranted(cluster.runFor('1s').acquire('m2', 'job'))).toBeGreaterThan(10_000);
  expect([old.isValid, cluster.status('m2').generation, cluster.roster('m2').length]).toEqual([false, 1, 6]);
});

test('a member that knows of lost writes takes no token from a leader that does not', () => {
  const cluster = form({ members: 2, maxLeaseTtlMs: 5000 });
  const backup = new Map(cluster.store.rows);
  const [knower] = othersOf(cluster);
  const { leader } = cluster;
  for (let grants = 0; grants < 20; grants++) cluster.hold(knower, 'job').release();
  // The stranger's history is a second one under the first one's name, which the checkers of the log would object to.
  cluster.onStep = undefined;
  cluster.split([knower], [STORE_HOST]).powerOff(leader).store.rows = backup;
  const lease = cluster.start(leader, { disk: new Disk() }).runFor('10s').acquire(knower, 'job');
  expect([cluster.runFor('10s').leader, lease.token]).toEqual([leader, undefined]);
  expect(cluster.heal().untilGranted(lease)).toBeLessThan(15_000);
});

test.for(['stays', 'is gone'])(
  'a newcomer learns of lost writes from members that cannot reach the store, when their leader %s',
  (fate) => {
    const cluster = form({ members: 3, maxLeaseTtlMs: 5000 });
    const backup = new Map(cluster.store.rows);
    const others = othersOf(cluster);
    for (let grants = 0; grants < 20; grants++) cluster.hold(others[0], 'job').release();
    const { token } = cluster.hold(others[0], 'job');
    const { leader } = cluster.runFor('5s');
    cluster.checkers.excuseLeader();
    cluster.split([leader, ...others], [STORE_HOST]).runFor('3s').store.rows = backup;
    if (fate === 'is gone') cluster.powerOff(leader);
    const lease = cluster.start('newcomer', { seeds: [cluster.node(others[1]).addr] }).acquire('newcomer', 'job');
    expect(cluster.untilGranted(lease)).toBeGreaterThan(5000);
    expect(lease.token).toBeGreaterThan(token);
  },
);

test('a hundred members with no store to reach ask it less than a hundred times a second', () => {
  const cluster = form({ members: 100 });
  let requests = 0;
  cluster.store.state = 'down';
  cluster.store.listeners.add(() => requests++);
  cluster.runFor('10s');
  expect(requests / 10).toBeLessThan(100);
});
