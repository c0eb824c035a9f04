import { expect, test } from 'vitest';
import { faultLasts } from '../support/eventually.js';
import { accusations, heartbeats, steadyCluster, warningCodes } from './fixtures.js';

test('a node stopped for 30 s accuses nobody, and comes back at a higher incarnation', async () => {
  const cluster = await steadyCluster(3);
  const before = cluster.node('n1').view.get('n2').incarnation;

  cluster.pause('n2');
  await faultLasts(30_000);
  expect(cluster.allHold('n2', 'DEAD')).toBe(true);
  cluster.resume('n2');
  await cluster.untilWhole();
  await heartbeats(cluster, 2);

  expect(accusations(cluster).filter(({ id }) => id !== 'n2')).toEqual([]);
  for (const by of ['n1', 'n3']) expect(cluster.node(by).view.get('n2').incarnation).toBeGreaterThan(before);
  expect(warningCodes(cluster, 'n2')).toContain('OWN_STALL');
});
