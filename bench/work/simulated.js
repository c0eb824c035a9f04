import { Cluster } from '../kit/simulation.js';

const ROOMS = {
  kind: 'shards',
  name: 'rooms',
  weight: 1,
  ttlMs: 5000,
  drainTimeoutMs: 10_000,
  releaseOnCrash: false,
  tags: {},
};

/** A member that does not lead loses its power. Gives the time until all shards run in balance, and how many of others' moved. */
export function simulatedLoss({ members, count, seed }) {
  const cluster = new Cluster({ seed, quorum: { voters: ['n1', 'n2', 'n3'] } }).startAll(members).runFor('15s');
  const owners = Array(count).fill(undefined);
  const victim = `n${members}`;
  let othersMoved = 0;
  const isSettled = () => {
    const loads = new Map(cluster.up.map((node) => [node, 0]));
    for (const run of owners) {
      if (!run?.isValid) return false;
      loads.set(run.job.node, loads.get(run.job.node) + 1);
    }
    return Math.max(...loads.values()) - Math.min(...loads.values()) <= 1;
  };
  for (const node of cluster.up) {
    node.quorum.holder.add({ ...ROOMS, count }, (run) => {
      const { shard } = run.view;
      if (!cluster.node(victim).isUp && owners[shard].job.node.host !== victim) othersMoved++;
      owners[shard] = run;
      run.onAbort = () => run.settle();
    });
  }
  if (cluster.timeUntil(isSettled, '1m', 250) === Infinity) throw new Error('The shards never settled');
  const settledMs = cluster
    .runFor(1000 * cluster.random())
    .powerOff(victim)
    .timeUntil(isSettled, '1m');
  cluster.runFor('5s');
  return { settledMs, othersMoved };
}
