import { expect, test } from 'vitest';
import { simulate } from '../../bench/kit/simulation.js';
import { QuorumCluster } from './quorum-cluster.js';

/** Every message that is sent from now on. */
function overhear(cluster) {
  const sent = [];
  cluster.network.tap = (bytes, { from, body }) =>
    sent.push({ atMs: cluster.clock.nowMs, from, type: body.type }) && bytes;
  return sent;
}

const count = (sent, ...types) => sent.filter(({ type }) => types.includes(type)).length;

test('an idle node sends its pings and its digests together, about once a second', () => {
  const cluster = simulate({ nodes: 16, seed: 1, steadyFor: '30s' });
  const sent = overhear(cluster);
  cluster.runFor('1m');
  const moments = new Set(sent.filter(({ from, type }) => from === 'n1' && type !== 'ack').map(({ atMs }) => atMs));
  expect(moments.size).toBeGreaterThan(50);
  expect(moments.size).toBeLessThan(80);
});

test('members that watch each other share one packet each way, and probe for themselves under loss', () => {
  const cluster = simulate({ nodes: 5, seed: 1, steadyFor: '10s' });
  const sent = overhear(cluster);
  cluster.runFor('1m');
  expect(sent.length / 5 / 60).toBeCloseTo(4, 0);
  const pingers = () => new Set(sent.splice(0).flatMap(({ from, type }) => (type === 'ping' ? from : [])));
  expect(pingers()).not.toContain('n5');
  cluster.setLinkProfile({ loss: 0.2 }).runFor('1m');
  expect([pingers().has('n5'), cluster.statusesSeen()]).toEqual([true, []]);
});

test('a crash floods the cluster once', () => {
  const cluster = simulate({ nodes: 100, seed: 1, steadyFor: '3s' });
  const sent = overhear(cluster);
  expect(cluster.kill('n7').runFor('100ms').allHold('n7', 'DEAD')).toBe(true);
  cluster.runFor('500ms');
  expect(count(sent, 'updates')).toBeLessThan(1.2 * 5 * 100);
});

test('crashes in quick succession are each seen at once', () => {
  const cluster = simulate({ nodes: 16, seed: 1 });
  for (const host of ['n4', 'n5', 'n6', 'n7']) cluster.runFor('100ms').kill(host);
  expect(cluster.runFor('250ms').allHold('n7', 'DEAD')).toBe(true);
});

test('when every answer is late, probes slow down rather than add to the load', () => {
  const cluster = simulate({ nodes: 16, seed: 1 }).cut({ delayMs: 400 }).runFor('2s');
  const sent = overhear(cluster);
  cluster.runFor('3s');
  expect(count(sent, 'ping', 'pingReq') / 16 / 3).toBeLessThan(8);
  expect(cluster.statusesSeen()).toEqual([]);
});

test.for([1, 2, 3, 4, 5, 6, 7, 8])('a sudden round trip of 0.8 s gets none of five suspected (seed %i)', (seed) => {
  expect(simulate({ nodes: 5, seed, steadyFor: '30s' }).cut({ delayMs: 400 }).runFor('10s').statusesSeen()).toEqual([]);
});

test('one slow member does not delay the suspicion of another', () => {
  const cluster = simulate({ nodes: 5, seed: 1 });
  cluster.cut({ from: ['n2'], delayMs: 400 }).runFor('2s');
  expect(cluster.powerOff('n3').timeUntil(() => cluster.allHold('n3', 'SUSPECT'), '10s')).toBeLessThan(3000);
});

test('members that were slow and are gone do not delay a later suspicion', () => {
  const cluster = simulate({ nodes: 6, seed: 1 });
  const slow = ['n4', 'n5', 'n6'];
  cluster.cut({ from: slow, delayMs: 500 }).runFor('2s');
  for (const host of slow) cluster.powerOff(host);
  cluster.heal().runFor('1m').powerOff('n2');
  expect(cluster.timeUntil(() => cluster.allHold('n2', 'SUSPECT'), '10s')).toBeLessThan(2000);
});

test.for([1, 2, 3, 4, 5, 6, 7, 8, 9, 10])('no idle stream to a vanished host is kept (seed %i)', (seed) => {
  const cluster = simulate({ nodes: 3, seed, settings: { suspectTimeoutMs: 60_000, majorityGraceMs: 60_000 } });
  const { addr } = cluster.powerOff('n3').runFor('12s').node('n3');
  const streams = cluster.up.flatMap(({ port }) => [...port.dialled]);
  expect(streams.filter(([key, { isUp }]) => key.endsWith(addr) && isUp)).toEqual([]);
});

test('a busy leader spares one follower, and turns to it at once when the other falls silent', () => {
  const cluster = QuorumCluster.form();
  const sentTo = [];
  cluster.eavesdroppers.add((_, { to, body }) => body.payload?.entries?.length && sentTo.push(to));
  for (let job = 0; job < 100; job++) cluster.hold('m1', `job ${job}`);
  expect(sentTo.length).toBeLessThan(120);
  cluster.powerOff(cluster.node(cluster.leader).quorum.raft.leadership.followers[0].voter.id);
  expect(cluster.untilGranted(cluster.acquire('m1', 'next'))).toBeLessThan(15);
});

test('a compaction waits for the spare follower, which so needs no snapshot', () => {
  const cluster = QuorumCluster.form({ compactAfterEntries: 20 });
  const kinds = new Set();
  cluster.eavesdroppers.add((_, { body }) => kinds.add(body.payload?.type));
  for (let job = 0; job < 200; job++) cluster.hold('m1', `job ${job}`).release();
  expect(cluster.node(cluster.leader).spec.disk.raft.snapshot.index).toBeGreaterThan(200);
  expect(kinds).not.toContain('installSnapshot');
});
