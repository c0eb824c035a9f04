import { expect, test } from 'vitest';
import { faultLasts } from '../support/eventually.js';
import { declaredDead, steadyCluster } from './fixtures.js';

test('nobody goes DEAD when round trips rise to 150 ms with 50 ms of jitter', async () => {
  const cluster = await steadyCluster(5);

  await cluster.network.delay({ roundTripMs: 150, jitterMs: 50 });
  await faultLasts(15_000);

  const dial = `const start = performance.now();
    net.connect(7946, '${cluster.network.host('n2').ip}', () => (console.log(performance.now() - start), process.exit()));`;
  const { stdout } = await cluster.network.host('n1').exec(process.execPath, ['--eval', dial]);
  expect(Number(stdout)).toBeGreaterThan(95);
  await cluster.untilWhole();
  expect(declaredDead(cluster)).toEqual([]);
});
