// Real daemons and the simulator behind one interface, so that a single script puts both through the same faults.
import { setTimeout as sleep } from 'node:timers/promises';
import { Cluster as LabCluster } from '../../lab/cluster.js';
import { Network } from '../../lab/network.js';
import { until } from '../../lab/until.js';
import { Cluster as SimCluster } from '../kit/simulation.js';

const LIMIT_MS = 90_000;

export async function realStage() {
  const network = await Network.create();
  const cluster = new LabCluster(network);
  return {
    cluster,
    nowMs: () => Date.now(),
    runFor: sleep,
    until: (condition, what) => until(condition, what, LIMIT_MS),
    statusOf: (id, by) => cluster.node(by).view.get(id)?.status,
    powerOff: (host) => network.powerOff(host),
    split: (side, otherSide) => network.split(side, otherSide),
    heal: () => network.heal(),
    setLoss: (loss) => network.setLoss(loss),
    tag: (host, key, value) => cluster.node(host).ask('node', 'tag', `${key}=${value}`),
    sent: () => Object.values(network.traffic()).map(({ sent }) => sent),
    close: () => network.close(),
  };
}

export function simulatedStage(seed) {
  const cluster = new SimCluster({ seed }).record();
  return {
    cluster,
    nowMs: () => cluster.clock.nowMs,
    runFor: (ms) => cluster.runFor(ms),
    until: (condition, what) => {
      if (cluster.timeUntil(condition, LIMIT_MS, 20) > LIMIT_MS) throw new Error(`Seed ${seed} never came to ${what}`);
    },
    statusOf: (id, by) => cluster.node(by).membership.table.get(id)?.status,
    powerOff: (host) => cluster.powerOff(host),
    split: (side, otherSide) => cluster.split(side, otherSide),
    heal: () => cluster.heal(),
    setLoss: (loss) => cluster.setLinkProfile({ loss }),
    tag: (host, key, value) => cluster.node(host).ask({ type: 'editTags', set: { [key]: value }, remove: [] }),
    sent: () => cluster.up.map(({ port }) => ({ packets: port.sentPackets, bytes: port.sentBytes })),
    close: () => undefined,
  };
}
