import { expect, test } from 'vitest';
import { simulate } from '../../src/sim/cluster.js';

/** Every message that is sent from now on. */
function overhear(cluster) {
  const sent = [];
  cluster.network.tap = (bytes, { from, to, body }, { via }) =>
    sent.push({ atMs: cluster.clock.nowMs, from, to, type: body.type, via }) && bytes;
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

test('a crash floods the cluster once, and no stream is opened until everyone knows', () => {
  const cluster = simulate({ nodes: 100, seed: 1, steadyFor: '3s' });
  const sent = overhear(cluster);
  expect(cluster.kill('n7').timeUntil(() => cluster.allHold('n7', 'DEAD'), '1s', 1)).toBeLessThan(100);
  const toOthers = () => sent.filter(({ to, via }) => via === 'stream' && to !== 'n7');
  expect(count(toOthers(), 'ping')).toBe(0);
  cluster.runFor('500ms');
  expect(count(toOthers(), 'ping')).toBeGreaterThan(0);
  expect(count(sent, 'news')).toBeLessThan(1.2 * 5 * 100);
});

test('when every answer is late, probes slow down rather than add to the load', () => {
  const cluster = simulate({ nodes: 16, seed: 1 }).cut({ delayMs: 400 }).runFor('1500ms');
  const sent = overhear(cluster);
  cluster.runFor('3s');
  expect(count(sent, 'ping', 'pingFor') / 16 / 3).toBeLessThan(8);
  expect(cluster.statusesSeen()).toEqual([]);
});

test('one slow member does not delay the suspicion of another', () => {
  const cluster = simulate({ nodes: 5, seed: 1 });
  cluster.cut({ from: ['n2'], delayMs: 400 }).runFor('2s');
  expect(cluster.powerOff('n3').timeUntil(() => cluster.allHold('n3', 'SUSPECT'), '10s')).toBeLessThan(3000);
});
