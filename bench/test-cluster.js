// How long a user's unit test takes on a test cluster.
import { once } from 'node:events';
import { median } from 'simple-statistics';
import { createTestCluster } from '../dist/testing.js';
import { describeMachine, figure, plainTable } from './kit/figures.js';
import { quickAndJson } from './kit/options.js';
import { repeat, timeMs } from './kit/timing.js';

const { quick, json } = quickAndJson('bench:test-cluster', 'one trial of each');

async function failover(nodes) {
  const cluster = await createTestCluster({ nodes });
  const owners = [];
  for (const node of cluster.nodes)
    node.singleton('job', ({ signal }) => owners.push(node.id) && once(signal, 'abort'));
  await cluster.advance(1000);
  cluster.crash(owners[0]);
  await cluster.advance(10_000);
  if (owners.length !== 2) throw new Error(`The job had ${owners.length} owners in turn, and not 2`);
  await cluster.stop();
}

async function idleMinute(nodes) {
  const cluster = await createTestCluster({ nodes });
  return timeMs(() => cluster.advance(60_000)).finally(cluster.stop);
}

const firstMs = await timeMs(() => failover(3));
const results = [];
for (const nodes of [3, 10]) {
  const failoverMs = median(await repeat(quick ? 1 : 11, () => timeMs(() => failover(nodes))));
  results.push({ nodes, failoverMs, idleMinuteMs: median(await repeat(quick ? 1 : 5, () => idleMinute(nodes))) });
}
const cells = [
  ['Nodes', 'A whole test of a failover (ms)', 'An idle minute (ms)'],
  ...results.map((result) => Object.values(result).map(figure)),
];
const note = `Medians. A process's first test takes ${figure(firstMs)} ms. ${describeMachine()}.`;
console.log(
  json ? JSON.stringify({ machine: describeMachine(), firstMs, results }) : plainTable({ cells, align: 'r', note }),
);
