import { expect, inject, test } from 'vitest';
import { steadyCluster } from '../fixtures.js';
import { splitAndHeal } from '../split-and-heal.js';

const NODES = inject('nodes');

test(`${NODES} nodes split until the other side is DEAD become whole, and none declares its own side DEAD`, async () => {
  const cluster = await steadyCluster(NODES);

  const { ownSideDeaths } = await splitAndHeal(cluster, (allAcross) => expect.poll(() => allAcross('DEAD')).toBe(true));

  expect(ownSideDeaths).toEqual([]);
});

test(`${NODES} nodes split until the other side is reaped become whole, and none declares its own side DEAD`, async () => {
  const cluster = await steadyCluster(NODES, { reapAfterMs: 3000 });

  const { ownSideDeaths } = await splitAndHeal(cluster, (allAcross) =>
    expect.poll(() => allAcross(undefined)).toBe(true),
  );

  expect(ownSideDeaths).toEqual([]);
});
