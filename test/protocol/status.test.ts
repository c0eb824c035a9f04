import { describe, expect, test } from 'vitest';
import { simulate } from '../../bench/kit/simulation.js';
import { DEFAULT_SETTINGS } from '../../dist/protocol/membership/view/settings.js';
import { majorityOf, suspicionTimeout } from '../../dist/protocol/membership/view/status.js';

const story = (cluster, of, by = 'n1') =>
  cluster.changes({ by, of }).map(({ previous, status, reason }) => `${previous} > ${status} (${reason})`);
const msBetweenChanges = (cluster, of) => {
  const [first, second] = cluster.sightings.filter(({ by, event }) => by === 'n1' && event.id === of);
  return second.atMs - first.atMs;
};

test.each([
  [2, 2],
  [3, 2],
  [4, 3],
  [5, 3],
  [6, 4],
])('a majority of a member and its watchers, %i together, is %i', (together, majority) => {
  expect(majorityOf(together - 1)).toBe(majority);
});

test.each([
  ['a majority of refusals', [true, true, true], { verdict: 'refused', afterMs: 0 }],
  ['a majority for silence', [false, false, false], { verdict: 'silent', afterMs: 4000 }],
  ['a mixed majority', [true, true, false], { verdict: 'silent', afterMs: 4000 }],
  ['a minority', [false, false], { verdict: 'silent', afterMs: 10_000 }],
  ['hearsay', [], { verdict: 'silent', afterMs: 10_000 }],
])('the sentence for %s', (_, refusals, expected) => {
  expect(
    suspicionTimeout(
      refusals.map((refused, n) => ({ by: `n${n}`, refused })),
      3,
      DEFAULT_SETTINGS,
    ),
  ).toEqual(expected);
});

describe('a member goes', () => {
  test('from unknown to ALIVE when it joins', () => {
    expect(story(simulate({ nodes: 3, seed: 1 }).start('n4').runFor('1s'), 'n4')).toEqual(['null > ALIVE (joined)']);
  });

  test('to SUSPECT for silence, and to DEAD 4 s later on a majority', () => {
    const cluster = simulate({ nodes: 5, seed: 1 }).powerOff('n2').runFor('8s');
    expect(story(cluster, 'n2')).toEqual(['ALIVE > SUSPECT (silent)', 'SUSPECT > DEAD (silent)']);
    expect(msBetweenChanges(cluster, 'n2')).toBeCloseTo(4000, -2);
  });

  test('to DEAD 10 s later on one node’s word', () => {
    const cluster = simulate({ nodes: 2, seed: 1 }).powerOff('n2').runFor('15s');
    expect(msBetweenChanges(cluster, 'n2')).toBeCloseTo(10_000, -2);
  });

  test('to DEAD at once when a majority is refused', () => {
    const cluster = simulate({ nodes: 5, seed: 1 }).kill('n2').runFor('100ms');
    expect(story(cluster, 'n2')).toEqual(['ALIVE > SUSPECT (refused)', 'SUSPECT > DEAD (refused)']);
  });

  test('straight to DEAD, as planned, when it says goodbye', () => {
    const cluster = simulate({ nodes: 5, seed: 1 }).stop('n2').runFor('15s');
    expect(story(cluster, 'n2')).toEqual(['ALIVE > DEAD (left)']);
    expect(cluster.changes({ of: 'n2' }).map(({ planned }) => planned)).toEqual([true, true, true, true, true]);
  });

  test('from SUSPECT to ALIVE when it refutes, at a higher incarnation', () => {
    const cluster = simulate({ nodes: 5, seed: 1 }).pause('n2').runFor('3s').resume('n2').runFor('1s');
    expect(story(cluster, 'n2')).toEqual(['ALIVE > SUSPECT (silent)', 'SUSPECT > ALIVE (refuted)']);
    expect(cluster.changes({ by: 'n1' }).map(({ incarnation }) => incarnation)).toEqual([1, 2]);
  });

  test('from DEAD to ALIVE when it wakes, or restarts', () => {
    const cluster = simulate({ nodes: 5, seed: 1 }).pause('n2').kill('n3').runFor('15s').record();
    cluster.resume('n2').start('n3').runFor('1s');
    expect([story(cluster, 'n2'), story(cluster, 'n3')]).toEqual([
      ['DEAD > ALIVE (refuted)'],
      ['DEAD > ALIVE (joined)'],
    ]);
  });

  test('from DEAD to SUSPECT when it came back, and fell silent again, behind a partition', () => {
    const cluster = simulate({ nodes: 5, seed: 1 }).kill('n2').runFor('1s').isolate('n1').start('n2').runFor('12s');
    cluster.powerOff('n2').runFor('2s').record().heal().runFor('2s');
    expect(story(cluster, 'n2')[0]).toBe('DEAD > SUSPECT (silent)');
  });

  test('from ALIVE to ALIVE when its tags or readiness change, and not when they are set to what they were', () => {
    const cluster = simulate({ nodes: 3, seed: 1 });
    for (const command of [
      { type: 'setTags', tags: { a: '1' } },
      { type: 'setTags', tags: { a: '1' } },
      { type: 'setReady', ready: false },
    ]) {
      cluster.node('n2').ask(command);
      cluster.runFor('100ms');
    }
    expect(cluster.changes({ by: 'n1' })).toMatchObject([
      { reason: 'updated', incarnation: 2, tags: { a: '1' }, ready: true },
      { reason: 'updated', incarnation: 3, ready: false },
    ]);
  });

  test('out of the table when it has been DEAD for reapAfterMs, on a late joiner too', () => {
    const cluster = simulate({ nodes: 3, seed: 1, settings: { reapAfterMs: 60_000 } })
      .kill('n2')
      .runFor('40s');
    expect(cluster.start('n4').runFor('19s').allHold('n2', 'DEAD')).toBe(true);
    expect(cluster.runFor('4s').allHold('n2', undefined)).toBe(true);
    expect(cluster.sightings.filter(({ event }) => event.event === 'reaped')).toHaveLength(3);
  });
});
