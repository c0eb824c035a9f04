import { WorkCheckers } from '../../dist/sim/chaos/work-checkers.js';
import { QuorumCluster } from './quorum-cluster.js';

const DEFAULTS = { ttlMs: 5000, drainTimeoutMs: 10_000, releaseOnCrash: false, tags: {} };

/** Work that ends so long after its signal aborts. */
export const draining = (drainMs: number) => (run) => {
  run.onAbort = () => run.job.node.process.runAfter(drainMs, () => run.settle());
};

/** A formed quorum whose members m1, m2 and so on run work, under the checkers. `runs` has every run that began. */
export function workCluster(settings = {}) {
  const cluster = QuorumCluster.form({ members: 3, ...settings });
  const checkers = new WorkCheckers(cluster);
  const runs = [];
  const add = (host: string, spec: object, work = draining(0)) =>
    cluster.node(host).quorum.holder.add({ ...DEFAULTS, ...spec }, (run) => {
      checkers.started(run);
      runs.push(Object.assign(run, { host, atMs: checkers.wallClockMs }));
      work(run);
    });
  return Object.assign(cluster, {
    runs,
    add,
    wallClockMs: () => checkers.wallClockMs,
    ownerOf: (name: string, shard?: number) => checkers.validRun(name, shard)?.host,
    /** How many shards run on each host. */
    loads: (name = 'rooms') => {
      const loads = {};
      for (const { isValid, host, job } of runs)
        if (isValid && job.spec.name === name) loads[host] = (loads[host] ?? 0) + 1;
      return loads;
    },
    leaseEvents: (host: string) =>
      cluster.sightings.flatMap(({ by, event }) => (by === host && event.event === 'lease' ? event.reason : [])),
  });
}
