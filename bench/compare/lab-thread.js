// One cluster's trials. It has a thread of its own, so that another lab's blocking calls cannot delay its clock.
import { setTimeout as sleep } from 'node:timers/promises';
import { parentPort, workerData } from 'node:worker_threads';
import { withNetwork } from '../kit/lab.js';
import { ALONE, STEADY_MS, TOGETHER } from './membership.js';
import { PRODUCTS } from './products.js';
import { TimedCluster } from './timed-cluster.js';

const { side, nodes, measures, trials } = workerData;

await withNetwork(async (network) => {
  const cluster = new TimedCluster(network, PRODUCTS[side]);
  await cluster.startAll(nodes);
  await cluster.untilWhole();
  await sleep(STEADY_MS);
  // They take turns, so that each has long been up. n1 is the seed, which a restart needs.
  let turn = 0;
  const nextVictim = () => `n${2 + (turn++ % (nodes - 1))}`;
  for (const measure of measures) {
    for (let trial = 0; trial < trials; trial++) {
      const figures = await { ...ALONE, ...TOGETHER }[measure](cluster, nextVictim(), trial);
      parentPort.postMessage({ measure, figures });
    }
  }
});
