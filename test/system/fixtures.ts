import { join } from 'node:path';
import { expect, onTestFailed, onTestFinished } from 'vitest';
import { Client } from '../../dist/api/client.js';
import { Cluster } from '../../lab/cluster.js';
import { Network } from '../../lab/network.js';

export async function newNetwork(...hosts: string[]) {
  const network = await Network.create();
  onTestFinished(() => network.close());
  for (const host of hosts) await network.addHost(host);
  return network;
}

/** With no node started yet. If the test fails, it prints what the nodes logged. */
export async function newCluster(settings = {}, ...hosts: string[]) {
  const cluster = new Cluster(await newNetwork(...hosts), settings);
  onTestFailed(() => console.log(cluster.sightings.slice(0, 300).map(logLine).join('\n')));
  return cluster;
}

/** Waits until every node has measured so many more gaps between the heartbeats of each member that it watches. */
export async function heartbeats(cluster, count: number) {
  const clients = cluster.up.map(({ host }) => new Client(join(host.dir, 'data')));
  const seen = new Map();
  const fewest = async () => {
    const figures = await Promise.all(clients.map((client) => client.call('detectorFigures')));
    const counts = figures.flatMap((peers, by) =>
      peers
        .filter(({ watched }) => watched)
        .map(({ id, samples, meanMs }) => {
          const key = `${by} ${id}`;
          return seen.set(key, (seen.get(key) ?? new Set()).add(`${samples} ${meanMs}`)).get(key).size - 1;
        }),
    );
    return Math.min(...counts);
  };
  await expect.poll(fewest, { interval: 400 }).toBeGreaterThanOrEqual(count);
}

/** Waits until the cluster is whole and has been for a while, and records from then on. */
export async function settle(cluster) {
  await cluster.untilWhole();
  // Until a watcher has had a few, a slow fixed timeout stands in for phi and would hide false alarms.
  await heartbeats(cluster, 4);
  await cluster.untilWhole();
  cluster.record();
}

export async function steadyCluster(nodes: number, settings = {}) {
  const cluster = await newCluster(settings);
  await cluster.startAll(nodes);
  await settle(cluster);
  return cluster;
}

/** Every change to SUSPECT or DEAD. */
export function accusations(cluster, filter = {}) {
  return cluster.changes(filter).filter(({ status }) => status !== 'ALIVE');
}

/** The members that any node has held DEAD. */
export function declaredDead(cluster) {
  return [...new Set(cluster.changes({ status: 'DEAD' }).map(({ id }) => id))];
}

export function warningCodes(cluster, by: string) {
  return cluster.warnings(by).map(({ code }) => code);
}

export function allSeeTags(cluster, id: string, tags: object) {
  return cluster.up.every(({ view }) => Object.entries(tags).every(([key, value]) => view.get(id).tags[key] === value));
}

function logLine({ atMs, by, event: { event, id, status, incarnation, reason, code, message } }) {
  return [new Date(atMs).toISOString(), by, event, id, status, incarnation, reason, code, message]
    .filter(Boolean)
    .join(' ');
}
