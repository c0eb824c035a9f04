import { Cluster } from '../kit/simulation.js';

/** Work that ends as soon as it is asked to. `owners` has the last run of each shard. */
export function addShards(node, { name = 'rooms', ...options }, owners = [], onStart = () => undefined) {
  const spec = {
    kind: 'shards',
    name,
    weight: 1,
    ttlMs: 5000,
    drainTimeoutMs: 10_000,
    releaseOnCrash: false,
    tags: {},
  };
  return node.quorum.holder.add({ ...spec, ...options }, (run) => {
    onStart(run, owners[run.view.shard]);
    owners[run.view.shard] = run;
    run.onAbort = () => run.settle();
  });
}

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
    addShards(node, { count }, owners, (_, last) => {
      if (!cluster.node(victim).isUp && last.job.node.host !== victim) othersMoved++;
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
