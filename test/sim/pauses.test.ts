import { describe, expect, test } from 'vitest';
import { simulate } from '../../bench/kit/simulation.js';

const accused = (cluster) => [
  ...new Set(
    cluster
      .changes()
      .filter(({ status }) => status !== 'ALIVE')
      .map(({ id }) => id),
  ),
];

describe.each([1, 2, 3, 4, 5, 6])('seed %i', (seed) => {
  test('a node that wakes after 30 s accuses nobody, and is ALIVE within a second at a higher incarnation', () => {
    const cluster = simulate({ nodes: 3, seed }).pause('n2').runFor('30s').resume('n2').runFor('1s');
    expect(cluster.isWhole()).toBe(true);
    expect(cluster.changes({ by: 'n1', of: 'n2' }).at(-1).incarnation).toBe(2);
    expect(accused(cluster.runFor('15s'))).toEqual(['n2']);
    expect(cluster.warnings('n2')).toMatchObject([{ code: 'OWN_STALL' }]);
  });

  test('a 3 s pause is never DEAD', () => {
    const cluster = simulate({ nodes: 7, seed }).pause('n2').runFor('3s').resume('n2').runFor('15s');
    expect(cluster.statusesSeen()).toContain('SUSPECT');
    expect(cluster.statusesSeen()).not.toContain('DEAD');
  });

  test('when the whole cluster stands still together, nobody is accused', () => {
    const cluster = simulate({ nodes: 5, seed });
    for (const { host } of cluster.up) cluster.pause(host);
    cluster.runFor('20s');
    for (const { host } of cluster.up) cluster.resume(host).runFor('20ms');
    expect(accused(cluster.runFor('15s'))).toEqual([]);
  });

  test('a gap that reached DEAD does not slow the next suspicion', () => {
    const cluster = simulate({ nodes: 5, seed }).pause('n2').runFor('60s').resume('n2').runFor('3s').powerOff('n2');
    expect(cluster.timeUntil(() => cluster.allHold('n2', 'SUSPECT'), '1m')).toBeLessThan(2500);
  });

  test('a node that keeps pausing earns its slack', () => {
    const cluster = simulate({ nodes: 5, seed });
    const stutter = () => cluster.pause('n2').runFor('2.5s').resume('n2').runFor('3s');
    expect(stutter().statusesSeen()).toContain('SUSPECT');
    for (let times = 0; times < 8; times++) stutter();
    cluster.record();
    expect(stutter().statusesSeen()).toEqual([]);
  });

  test('a node killed just after it joins is found like any other', () => {
    for (const [ending, afterMs] of [
      ['kill', 3],
      ['kill', 50],
      ['powerOff', 50],
    ]) {
      const cluster = simulate({ nodes: 5, seed, steadyFor: '1s' }).start('n6');
      cluster.timeUntil(() => cluster.node('n1').membership.table.get('n6'), '1s', 0.5);
      cluster.runFor(afterMs)[ending]('n6');
      expect(cluster.timeUntil(() => cluster.allHold('n6', 'DEAD'), '1m')).toBeLessThan(10_000);
    }
  });
});

test('clocks that run 5% apart, from any starting point, change nothing', () => {
  const cluster = simulate({ nodes: 3, seed: 1 }).start('fast', { drift: 0.05 }).start('slow', { drift: -0.05 });
  expect(accused(cluster.runFor('5m'))).toEqual([]);
  expect(cluster.isWhole()).toBe(true);
});

test('a crash just after the watchers stood still is still DEAD at once', () => {
  const cluster = simulate({ nodes: 3, seed: 1 }).pause('n1').pause('n2').runFor('1s').resume('n1').resume('n2');
  expect(cluster.runFor('100ms').kill('n3').runFor('250ms').allHold('n3', 'DEAD')).toBe(true);
});
