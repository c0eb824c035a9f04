import { describe, expect, test } from 'vitest';
import { Cluster, simulate } from '../../bench/kit/simulation.js';
import { DEFAULT_SETTINGS } from '../../dist/protocol/membership/view/settings.js';
import { measure } from '../../dist/sim/experiments.js';

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
const allSee = (cluster, id, mark) => () =>
  cluster.up.every(({ membership }) => membership.table.get(id).tags.mark === mark);

describe.each([5, 32, 100])('%i nodes, on virtual time', (nodes) => {
  test('meet the targets for detection, spreading and idle traffic', () => {
    const experiments = ['idle', 'change', 'crash', 'silent'];
    const samples = measure({
      nodes,
      seed: 1,
      trials: 3,
      idleMs: 10_000,
      linkProfile: {},
      settings: DEFAULT_SETTINGS,
      experiments,
    });
    expect(median(samples.silentSuspectMs)).toBeLessThan(1500);
    expect(median(samples.silentDeadMs)).toBeLessThan(5500);
    expect(Math.max(...samples.crashDeadMs, ...samples.changeMs)).toBeLessThan(250);
    expect(samples.packetsPerNodeSecond[0]).toBeLessThan(20);
    expect(samples.bytesPerNodeSecond[0]).toBeLessThan(2500);
  });
});

describe('at 100 nodes', () => {
  test('gossip rounds alone carry a change to everyone within five', () => {
    const cluster = simulate({ nodes: 100, seed: 1, steadyFor: '2s' });
    cluster.network.tap = (bytes, { body }) => (body.type === 'updates' ? undefined : bytes);
    cluster.node('n7').ask({ type: 'setTags', tags: { mark: '1' } });
    const tookMs = cluster.timeUntil(allSee(cluster, 'n7', '1'), '1m');
    expect(tookMs).toBeGreaterThan(500);
    expect(tookMs).toBeLessThan(5000);
  });

  test('one change sends no whole view', () => {
    const cluster = simulate({ nodes: 100, seed: 1, steadyFor: '3s', linkProfile: { delayMs: 10, jitterMs: 5 } });
    const types = new Set();
    cluster.network.tap = (bytes, { body }) => types.add(body.type) && bytes;
    cluster.node('n7').ask({ type: 'setTags', tags: { mark: '1' } });
    expect(allSee(cluster.runFor('3s'), 'n7', '1')()).toBe(true);
    expect([...types].sort()).toEqual(['ack', 'digest', 'ping', 'updates']);
  });
});

test('250 nodes that start, and later come back, in the same instant converge and stay out of step', () => {
  const cluster = new Cluster({ seed: 1 }).startAll(250);
  expect(cluster.timeUntil(() => cluster.isWhole(), '30s', 250)).toBeLessThan(5000);
  for (const { host } of cluster.up) cluster.kill(host);
  expect(cluster.startAll(250).timeUntil(() => cluster.isWhole(), '30s', 250)).toBeLessThan(5000);

  const sentPerTenth = Array(30).fill(0);
  const startMs = cluster.runFor('4s').clock.nowMs;
  cluster.network.tap = (bytes) => ++sentPerTenth[Math.floor((cluster.clock.nowMs - startMs) / 100)] && bytes;
  cluster.runFor(2999);
  expect(Math.max(...sentPerTenth)).toBeLessThan(1.7 * median(sentPerTenth));
});

test('tags at the size limit spread under the longest names, and one byte more changes nothing', () => {
  const cluster = new Cluster({ seed: 1 });
  const ids = [...'abcdefgh'].map((letter) => letter.repeat(128));
  const tagsOf = (lastBytes) =>
    Object.fromEntries(Array.from({ length: 32 }, (_, n) => [`${n + 10}`, n ? 'é'.repeat(7) : 'x'.repeat(lastBytes)]));
  for (const id of ids) cluster.start(id, { cluster: 'c'.repeat(128) });
  cluster.runFor('5s');
  for (const node of cluster.up) node.ask({ type: 'setTags', tags: tagsOf(14) });
  expect(cluster.node(ids[0]).ask({ type: 'setTags', tags: tagsOf(15) }).outcome.failure.message).toContain(
    '513 bytes',
  );
  // The network throws at any datagram over 1,400 bytes, and a suspect's record is larger still.
  cluster.runFor('250ms').powerOff(ids[1]).runFor('8s');
  expect(cluster.allHold(ids[1], 'DEAD')).toBe(true);
  for (const node of cluster.up) expect(node.members().map(({ tags }) => tags)).toEqual(ids.map(() => tagsOf(14)));
});

test('messages with fields from a later version are understood, and digests settle', () => {
  const cluster = new Cluster({ seed: 1 });
  const sent = [];
  // Field 99, a two-byte string.
  const laterField = [0x9a, 0x06, 2, 104, 105];
  cluster.network.tap = (bytes, { from, body }) =>
    sent.push(body.type) && (from === 'n2' ? Uint8Array.from([...bytes, ...laterField]) : bytes);
  expect(cluster.startAll(4).runFor('5s').isWhole()).toBe(true);
  sent.length = 0;
  cluster.runFor('10s');
  expect(new Set(sent)).toEqual(new Set(['ping', 'ack', 'digest']));
});
