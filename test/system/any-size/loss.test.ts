import { sum } from 'simple-statistics';
import { expect, inject, test } from 'vitest';
import { faultLasts } from '../../support/eventually.js';
import { declaredDead, steadyCluster } from '../fixtures.js';

const NODES = inject('nodes');

test(`none of ${NODES} nodes goes DEAD at 10 or 30 percent loss`, async () => {
  const cluster = await steadyCluster(NODES);
  const packets = (way) => sum(Object.values(cluster.network.traffic()).map((host) => host[way].packets));

  for (const loss of [0.1, 0.3]) {
    cluster.network.setLoss(loss);
    const [sent, received] = [packets('sent'), packets('received')];
    await faultLasts(15_000);
    const lost = 1 - (packets('received') - received) / (packets('sent') - sent);
    expect(Math.abs(lost - loss)).toBeLessThan(0.07);
  }
  cluster.network.setLoss(0);

  await cluster.untilWhole();
  expect(declaredDead(cluster)).toEqual([]);
});
