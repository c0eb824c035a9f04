// What it costs to start and to hold a process, beside Node's own floor. Both sides start on a lab host.
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { withNetwork } from '../kit/lab.js';
import { nextEvent, timeMs } from '../kit/timing.js';
import { residentMb } from '../kit/usage.js';
import { STEADY_MS } from './membership.js';
import { PRODUCTS } from './products.js';
import { TimedCluster } from './timed-cluster.js';

const BARE = fileURLToPath(new URL('./bare-process.js', import.meta.url));

const onHost = (work) =>
  withNetwork(async (network) => work(await network.addHost('n1'), new TimedCluster(network, PRODUCTS.ours)));

async function startBare(host) {
  const child = host.spawn(process.execPath, [BARE]);
  await nextEvent(child.stdout, 'data', 'the bare process');
  return child;
}

export const start = (trials, report) =>
  onHost(async (host, cluster) => {
    for (let trial = 0; trial < trials; trial++) {
      const startMs = performance.now();
      await cluster.start('n1');
      report('ours', { start: cluster.sightings.findLast(({ event }) => event.event === 'ready').atMs - startMs });
      await host.killPrograms();
      report('theirs', { start: await timeMs(() => startBare(host)) });
      await host.killPrograms();
    }
  });

export const cli = (trials, report) =>
  onHost(async (host, cluster) => {
    const node = await cluster.start('n1');
    for (let trial = 0; trial < trials; trial++) {
      report('ours', { cli: await timeMs(() => node.ask('node', 'ls')) });
      report('theirs', { cli: await timeMs(() => host.exec(process.execPath, ['-e', '0'])) });
    }
  });

/** The resident memory of each of several bare processes, once they are as old as a node that has settled. */
export const bareMemoryMb = (count) =>
  onHost(async (host) => {
    const children = await Promise.all(Array.from({ length: count }, () => startBare(host)));
    await sleep(STEADY_MS);
    return children.map(({ pid }) => residentMb(pid));
  });
