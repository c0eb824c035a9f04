import { describe, expect, test } from 'vitest';
import { simulate } from '../../bench/kit/simulation.js';
import { sample } from '../../dist/protocol/core/random.js';

describe.each([1, 2, 3])('seed %i', (seed) => {
  test.each([[8, 24, 6500], [21, 24, 13_000], seed === 1 ? [99, 100, 13_000] : [16, 48, 6500]])(
    '%i of %i hosts that vanish at once are all DEAD within %i ms, and nobody else is suspected',
    (count, nodes, limitMs) => {
      const cluster = simulate({ nodes, seed, steadyFor: '6s' });
      const lost = sample(cluster.random, cluster.up, count).map(({ host }) => host);
      for (const host of lost) cluster.powerOff(host);
      cluster.runFor(limitMs);
      expect(lost.filter((id) => !cluster.allHold(id, 'DEAD'))).toEqual([]);
      expect(cluster.changes().filter(({ id }) => !lost.includes(id))).toEqual([]);
    },
  );

  test.each([8, 21])('%i of 24 that pause together for 3 s are never DEAD', (count) => {
    const cluster = simulate({ nodes: 24, seed });
    const paused = sample(cluster.random, cluster.up, count);
    for (const { host } of paused) cluster.pause(host);
    cluster.runFor('3s');
    for (const { host } of paused) cluster.resume(host);
    expect(cluster.runFor('15s').statusesSeen()).not.toContain('DEAD');
  });
});
