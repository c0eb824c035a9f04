import { ETCD_TOOLS } from '../../lab/etcd.js';
import { SLOW_FLUSH_TOOLS } from '../../lab/slow-flush.js';
import { ZOOKEEPER_TOOLS } from '../../lab/zookeeper.js';
import { killedRun } from './leases/killed-run.js';
import { failover, silentLeader } from './leases/leader-loss.js';
import { held, waiting } from './leases/many.js';
import { cold, soleVoter } from './leases/starts.js';
import { floor, idleVoter, lease, release, slowDisk, throughput } from './leases/steady.js';
import { cli, start } from './processes.js';

/** The measures that have one size. The short and noisy ones take more trials, and the long ones fewer. */
export const FIXED = {
  start: { run: start, nodes: 1, trialsTimes: 3, needsLab: true },
  cli: { run: cli, nodes: 1, trialsTimes: 3, needsLab: true },
  lease: { run: lease, nodes: 3, trialsTimes: 1, tools: ETCD_TOOLS },
  floor: { run: floor, nodes: 3, trialsTimes: 1, tools: ETCD_TOOLS },
  throughput: { run: throughput, nodes: 3, trialsTimes: 1, tools: ETCD_TOOLS },
  'slow-disk': { run: slowDisk, nodes: 3, trialsTimes: 1, tools: { ...ETCD_TOOLS, ...SLOW_FLUSH_TOOLS } },
  cold: { run: cold, nodes: 3, trialsTimes: 1, tools: ETCD_TOOLS },
  release: { run: release, nodes: 3, trialsTimes: 10, tools: ETCD_TOOLS },
  'killed-run': { run: killedRun, nodes: 3, trialsTimes: 1 },
  failover: { run: failover, nodes: 3, trialsTimes: 2, tools: { ...ETCD_TOOLS, ...ZOOKEEPER_TOOLS } },
  'silent-leader': { run: silentLeader, nodes: 3, trialsTimes: 2, tools: ETCD_TOOLS },
  held: { run: held, nodes: 3, trialsTimes: 0.5 },
  waiting: { run: waiting, nodes: 3, trialsTimes: 0.5 },
  'idle-voter': { run: idleVoter, nodes: 3, trialsTimes: 1, tools: ETCD_TOOLS },
  'sole-voter': { run: soleVoter, nodes: 1, trialsTimes: 2, tools: ETCD_TOOLS },
};
