import { names } from '../../lab/cluster.js';
import { heartbeats } from './fixtures.js';

/** Splits the cluster in half, and heals it when `hold` resolves. */
export async function splitAndHeal(cluster, hold) {
  const hosts = names(cluster.up.length);
  const side = hosts.slice(0, hosts.length >> 1);
  const isAcross = (a, b) => side.includes(a) !== side.includes(b);
  const allAcross = (status) =>
    cluster.up.every(({ id, view }) =>
      hosts.every((other) => !isAcross(id, other) || view.get(other)?.status === status),
    );

  cluster.network.split(side, hosts.slice(side.length));
  await hold(allAcross);
  cluster.network.heal();
  await cluster.untilWhole();
  // Stale verdicts may still be on their way, or waiting out their refutation window.
  await heartbeats(cluster, 3);
  await cluster.untilWhole();

  return { ownSideDeaths: cluster.changes({ status: 'DEAD' }).filter(({ by, id }) => !isAcross(by, id)) };
}
