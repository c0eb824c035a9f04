import { expect, test } from 'vitest';
import { faultLasts } from '../support/eventually.js';
import { steadyCluster } from './fixtures.js';
import { splitAndHeal } from './split-and-heal.js';

test(`5 nodes split for a few seconds become whole, and none declares its own side DEAD`, async () => {
  const cluster = await steadyCluster(5);

  for (const heldMs of [2000, 5000, 11_000]) {
    const { ownSideDeaths } = await splitAndHeal(cluster, () => faultLasts(heldMs));
    expect(ownSideDeaths, `healed after ${heldMs} ms`).toEqual([]);
  }
  expect(cluster.changes({ status: 'SUSPECT' })).not.toEqual([]);
});
