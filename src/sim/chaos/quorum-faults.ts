import type { QuorumCommand } from '../../protocol/quorum/io.js';
import { choose } from '../../protocol/random.js';
import type { Cluster } from '../cluster.js';
import { Disk } from '../disk.js';
import type { SimNode } from '../node.js';
import { between } from '../seeded.js';
import { cutting, FAULTS, type Fault, onOneNode, pausing } from './faults.js';

function onLeader(strike: (cluster: Cluster, leader: SimNode) => ReturnType<Fault>): Fault {
  return (cluster) => {
    const leader = cluster.up.find(({ quorum, process }) => quorum.holdsLease && process.state === 'running');
    return leader && strike(cluster, leader);
  };
}

function isolating(cluster: Cluster, host: string): ReturnType<Fault> {
  return cutting(`isolate ${host}`, cluster, { from: new Set([host]) }, { to: new Set([host]) });
}

function commanding(commandsFor: (id: string) => QuorumCommand[], beforehand: () => void): Fault {
  return onOneNode(({ random, nodes }, node) => {
    const command = choose(random, commandsFor((choose(random, nodes) as SimNode).id)) as QuorumCommand;
    beforehand();
    node.quorum.ask(command, beforehand);
    return { what: `${node.host}: ${JSON.stringify(command)}` };
  });
}

const { churn: _churn, diskLoss: _diskLoss, operator: _operator, ...NETWORK_AND_PROCESS_FAULTS } = FAULTS;

/** A run either loses one disk or changes its voters. With both, it could rightly lose its majority for good. */
export function quorumFaults(mayLoseDisk: boolean, excuseLeader: () => void): Fault[] {
  let hasLostDisk = false;
  const loseDisk = onLeader((cluster, leader) => {
    const { host } = choose(cluster.random, cluster.up) as SimNode;
    const isFounded = leader.quorum.machine.raft.replica.log.voters.every(
      ({ id }) => cluster.node(id).spec.disk.raft?.snapshot.index,
    );
    if (hasLostDisk || !isFounded || cluster.node(host).process.state !== 'running') return undefined;
    hasLostDisk = true;
    cluster.powerOff(host);
    return { what: `empty the disk of ${host}`, undo: () => cluster.start(host, { disk: new Disk() }) };
  });

  return [
    ...Object.values(NETWORK_AND_PROCESS_FAULTS),
    mayLoseDisk
      ? loseDisk
      : commanding(
          (id) => [
            { type: 'addVoter', id },
            { type: 'removeVoter', id },
          ],
          excuseLeader,
        ),
    commanding(
      (id) => [
        { type: 'transfer', id },
        { type: 'transfer', id: '' },
        { type: 'evict', id },
      ],
      excuseLeader,
    ),
    onOneNode((cluster, { host }) => isolating(cluster, host)),
    onLeader((cluster, { host }) => isolating(cluster, host)),
    onLeader((cluster, { host }) => {
      // Within a lease, so that the followers' promises are all that keeps a second leader out.
      const cut = isolating(cluster, host);
      for (const other of cluster.up)
        if (other.host !== host && other.process.state === 'running') cluster.start(other.host);
      return cut && { ...cut, what: `${cut.what}, and restart the others` };
    }),
    onLeader((cluster, { host }) =>
      cutting(`delay what reaches ${host}`, cluster, {
        to: new Set([host]),
        delayMs: between(cluster.random, 50, 1500),
      }),
    ),
    onLeader(pausing),
    onLeader((cluster, { host }) => {
      cluster.powerOff(host);
      return { what: `cut the power of ${host}`, undo: () => cluster.start(host) };
    }),
    onOneNode(({ random }, { host, spec: { disk } }) => {
      disk.flushMs = 10 * 300 ** random();
      return {
        what: `slow the disk of ${host} to ${Math.round(disk.flushMs)} ms`,
        undo: () => Object.assign(disk, { flushMs: 2 }),
      };
    }),
    onOneNode((_, { host, spec: { disk } }) => {
      disk.isFull = true;
      return { what: `fill the disk of ${host}`, undo: () => Object.assign(disk, { isFull: false }) };
    }),
  ];
}
