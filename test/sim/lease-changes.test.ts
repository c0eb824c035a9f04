// Leases under load, and while leaders, links and processes change.
import { describe, expect, test } from 'vitest';
import { DONE, QuorumCluster } from './quorum-cluster.js';

const names = (count: number) => Array.from({ length: count }, (_, n) => `lease ${n}`);
const side = (...hosts: string[]) => new Set(hosts);

test('10,000 leases and 10,000 waiters outlast a crash of the leader, and more are refused', () => {
  const cluster = QuorumCluster.form({ members: 2 });
  const held = names(10_000).map((name) => cluster.acquire('m1', name));
  const waiting = cluster.runFor('1s') && names(10_000).map((name) => cluster.acquire('m2', name));
  const surplus = cluster.runFor('1s') && ['another', 'lease 0'].map((name) => cluster.acquire('m1', name));
  let requests = 0;
  cluster.eavesdroppers.add(({ host }, { body }) => host === 'm1' && body.type === 'request' && requests++);
  cluster.runFor('3s');
  expect(surplus.map(({ failure }) => failure.code)).toEqual(['LIMIT_EXCEEDED', 'LIMIT_EXCEEDED']);
  expect(requests).toBeLessThan(300);

  cluster.kill(cluster.leader).runFor('7s');
  expect([held.every(({ isValid }) => isValid), waiting.some(({ token, failure }) => token || failure)]).toEqual([
    true,
    false,
  ]);
  for (const lease of held) lease.release();
  expect(cluster.runFor('300ms') && waiting.every(({ isValid }) => isValid)).toBe(true);
});

describe.each([1, 2, 3])('seed %i', (seed) => {
  test('a program that blocks 400 ms at a time has its turns like the others', () => {
    const cluster = QuorumCluster.form({ seed, members: 3 });
    const turns = { m1: 0, m2: 0, m3: 0 };
    const takeTurns = (host) =>
      cluster.node(host).quorum.acquire('job', 5000, (lease) => {
        cluster.checkers.granted(lease);
        turns[host]++;
        cluster.clock.after(20, () => lease.release() ?? takeTurns(host));
      });
    for (const host in turns) takeTurns(host);
    for (let times = 0; times < 50; times++) cluster.pause('m3').runFor('400ms').resume('m3').runFor('1ms');
    expect(turns.m3).toBeGreaterThan(15);
    expect(Math.max(turns.m1, turns.m2)).toBeLessThan(2 * turns.m3);
  });

  test.each([3500, 900])('an abandoned lease ends on time while the lead is handed over every %i ms', (gapMs) => {
    const cluster = QuorumCluster.form({ seed, members: 2 });
    cluster.hold('m1', 'job');
    const killedAtMs = cluster.clock.nowMs;
    const rival = cluster.kill('m1').acquire('m2', 'job');
    while (cluster.timeUntil(() => rival.token, gapMs, 1) === Infinity && cluster.clock.nowMs < killedAtMs + 20_000)
      expect(cluster.command('m2', { type: 'transfer', id: '' })).toEqual(DONE);
    expect(cluster.clock.nowMs - killedAtMs).toBeGreaterThan(4990);
    expect(cluster.clock.nowMs - killedAtMs).toBeLessThan(5100);
  });

  test('an abandoned lease does not start its ttl again when the leader crashes near its end', () => {
    const cluster = QuorumCluster.form({ seed, members: 2 });
    cluster.hold('m1', 'job');
    const rival = cluster.kill('m1').acquire('m2', 'job');
    expect(cluster.runFor('4800ms').kill(cluster.leader).untilGranted(rival)).toBeLessThan(2700);
  });

  test('a holder that was quiet, and is back, has its whole ttl from the next leader', () => {
    const cluster = QuorumCluster.form({ seed, members: 2 });
    const held = cluster.hold('m1', 'job', 20_000);
    const rival = cluster.acquire('m2', 'job');
    cluster.pause('m1').runFor('11s').resume('m1').runFor('100ms').pause('m1').kill(cluster.leader);
    expect(cluster.untilGranted(rival)).toBeGreaterThan(20_000);
    expect(held.isValid).toBe(false);
  });

  test.each(['member', 'voter'])('a %s that is cut from the leader alone is served through another voter', (kind) => {
    const cluster = QuorumCluster.form({ seed });
    const { leader, followers } = cluster;
    const host = kind === 'member' ? 'm1' : followers[0];
    const held = cluster.hold(host, 'old');
    const other = cluster.hold(leader, 'new');
    const wanted = cluster.split([host], [leader]).acquire(host, 'new');
    cluster.runFor('30s');
    other.release();
    expect(cluster.untilGranted(wanted)).toBeLessThan(20);
    expect([held.isValid, cluster.leader]).toEqual([true, leader]);
    expect(cluster.status(host).problems).toEqual([expect.stringContaining('so its calls go through')]);
    expect(cluster.heal().runFor('10s').status(host).problems).toEqual([]);
  });

  test('after a crash of the leader a lease is granted at once, and nobody says leader before its time is up', () => {
    const cluster = QuorumCluster.form({ seed });
    expect(cluster.kill(cluster.leader).untilGranted(cluster.acquire('m1', 'job'))).toBeLessThan(120);
    const { leader } = cluster.status('m1');
    expect(cluster.runFor('600ms').status(leader)).toMatchObject({ role: 'candidate', leader: null, quorate: true });
    expect(cluster.runFor('500ms').leaders).toEqual([leader]);
  });

  test('a firewall that resets the leader’s streams brings no early election', () => {
    const cluster = QuorumCluster.form({ seed });
    const { leader, followers } = cluster;
    const { term } = cluster.status(leader);
    cluster.network.firewall(side(leader), side(...followers, 'm1'), false);
    expect(cluster.timeUntil(() => followers.some((id) => cluster.status(id).term > term), '3s')).toBeGreaterThan(850);
  });

  test('after a false verdict, a lease that the old leader goes on renewing is not given away', () => {
    const cluster = QuorumCluster.form({ seed, members: 2 });
    const { leader, followers } = cluster;
    const held = cluster.hold(leader, 'job', 300);
    const rival = cluster.acquire('m2', 'job');
    cluster.network.firewall(side(leader, 'm1'), side(...followers, 'm2'), true);
    expect(cluster.untilGranted(cluster.acquire('m2', 'another'))).toBeLessThan(200);
    expect([cluster.runFor('400ms').leaders, held.isValid]).toEqual([[leader], true]);
    expect(cluster.untilGranted(rival)).toBeLessThan(1000);
  });

  test.each([
    ['at once, if its host stayed up', 'kill', 0, 200],
    ['only after the ttl, if its host went too', 'powerOff', 59_000, 60_100],
  ])('a node that is started again frees the leases of its last process %s', (_, how, leastMs, mostMs) => {
    const cluster = QuorumCluster.form({ seed, members: 2 });
    cluster.hold('m1', 'job', 60_000);
    const rival = cluster.acquire('m2', 'job');
    const tookMs = cluster[how]('m1').start('m1').untilGranted(rival);
    expect([tookMs >= leastMs, tookMs < mostMs]).toEqual([true, true]);
  });
});

test('a release is answered before its flush, and the next grant is not', () => {
  const cluster = QuorumCluster.form();
  const held = cluster.hold('m1', 'job');
  for (const { spec } of cluster.nodes) spec.disk.flushMs = 100;
  held.release();
  expect(cluster.runFor('5ms').command('m1', { type: 'listLeases', after: '' }).leases).toEqual([]);
  expect(cluster.untilGranted(cluster.acquire('m1', 'job'))).toBeGreaterThan(50);
});

test.each([
  ['alone', 0, 50],
  ['with members', 1, 300],
])('a sole voter that is started again, %s, grants without a wait', (_, members, limitMs) => {
  const cluster = QuorumCluster.form({ voters: 1, members }).kill('n1').runFor('1s').start('n1');
  expect(cluster.untilGranted(cluster.acquire('n1', 'job'))).toBeLessThan(limitMs);
});

test('a copy of an acquire that arrives after its release is granted nothing', () => {
  const cluster = QuorumCluster.form();
  const claims = [{ name: 'job', claim: 'one', ttlMs: 5000 }];
  const acquire = () => cluster.command('m1', { type: 'acquire', claims, sentAtMs: 0 }).verdicts[0].type;
  expect([acquire(), cluster.command('m1', { type: 'release', claims }), acquire()]).toEqual(['held', DONE, 'notHeld']);
});

test('a waiter that was killed is passed over, although its node is back', () => {
  const cluster = QuorumCluster.form({ members: 2 });
  const held = cluster.hold('n1', 'job');
  cluster.acquire('m1', 'job', 60_000);
  const rival = cluster.runFor('100ms').acquire('m2', 'job');
  cluster.powerOff('m1').runFor('3s').start('m1').runFor('1s');
  held.release();
  expect(cluster.untilGranted(rival)).toBeLessThan(20);
});

test('a holder of many leases that pauses costs a few entries, and no lease', () => {
  const cluster = QuorumCluster.form();
  const held = names(2000).map((name) => cluster.acquire('m1', name));
  const { log } = cluster.runFor('2s').node(cluster.leader).quorum.raft.replica;
  const before = log.lastIndex;
  cluster.pause('m1').runFor('2700ms').resume('m1').runFor('3s');
  expect([log.lastIndex > before, log.lastIndex < before + 20, held.every(({ isValid }) => isValid)]).toEqual([
    true,
    true,
    true,
  ]);
});

test('a sole voter that stops has stored the releases that it answered', () => {
  const cluster = QuorumCluster.form({ voters: 1, members: 0 });
  const held = cluster.hold('n1', 'job', 60_000);
  cluster.node('n1').spec.disk.flushMs = 200;
  held.release();
  const { spec } = cluster.runFor('1ms').stop('n1').runFor('1s').node('n1');
  expect(spec.disk.raft.entries.at(-1).change).toMatchObject({ type: 'release', name: 'job' });
});

test('a sole voter whose members are down waits before it grants, but renews at once', () => {
  const cluster = QuorumCluster.form({ voters: 1 }).kill('m1');
  const claims = [{ name: 'job', claim: 'of lease run', ttlMs: 5000 }];
  const [{ token }] = cluster.command('n1', { type: 'acquire', claims, sentAtMs: 0 }).verdicts;
  const renewal = cluster
    .start('n1')
    .node('n1')
    .ask({ type: 'renew', claims: [{ ...claims[0], token }] });
  expect(cluster.runFor('50ms') && renewal.outcome.value.verdicts).toEqual([{ type: 'held', token }]);
  expect(cluster.start('n1').untilGranted(cluster.acquire('n1', 'another'))).toBeGreaterThan(1400);
});
