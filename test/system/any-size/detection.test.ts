import { expect, inject, test } from 'vitest';
import { faultLasts, throughout } from '../../support/eventually.js';
import { declaredDead, steadyCluster } from '../fixtures.js';

const NODES = inject('nodes');

const verdictsOn = (cluster, id) => [
  ...new Set(cluster.changes({ of: id, status: 'DEAD' }).map(({ reason }) => reason)),
];

test(`${NODES} nodes tell a crash from a host that went silent`, async () => {
  const cluster = await steadyCluster(NODES);

  await cluster.kill('n2');
  await expect.poll(() => cluster.allHold('n2', 'DEAD')).toBe(true);
  await cluster.network.powerOff('n3');
  await expect.poll(() => cluster.allHold('n3', 'DEAD')).toBe(true);

  expect(verdictsOn(cluster, 'n2')).toEqual(['refused']);
  expect(verdictsOn(cluster, 'n3')).toEqual(['silent']);
  for (const { id } of cluster.up) expect(cluster.changes({ by: id, of: 'n3' })[0].status).toBe('SUSPECT');
  expect(declaredDead(cluster)).toEqual(['n2', 'n3']);
});

test(`one of ${NODES} nodes stopped for 3 s is never DEAD`, async () => {
  const cluster = await steadyCluster(NODES);

  cluster.pause('n2');
  await faultLasts(3000);
  cluster.resume('n2');
  // A suspicion that survived the pause would run out within this time.
  await throughout(10_000, () => expect(declaredDead(cluster)).toEqual([]));
  await cluster.untilWhole();
});
