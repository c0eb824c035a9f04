import { choose } from '../../protocol/core/random.js';
import type { Cluster } from '../cluster.js';
import { Disk } from '../disk.js';
import type { SimNode } from '../node.js';
import { between } from '../seeded.js';
import { type Fault, isolating, separating } from './faults.js';
import type { QuorumCheckers } from './quorum-checkers.js';
import { onLeader } from './quorum-faults.js';

// Each of these costs a voter its store. A run has one at most, and then changes no voters: with more, it could
// rightly lose its majority for good.

const RETRY_MS = 6000;
const ISOLATED_MS = 15_000;

/** Strikes once, when every voter has the quorum on its disk. It is given the voters that are running. */
function once(strike: (cluster: Cluster, leader: SimNode, voters: SimNode[]) => ReturnType<Fault>): Fault {
  let hasStruck = false;
  return onLeader((cluster, leader) => {
    const voters = leader.quorum.raft.replica.log.voters.map(({ id }) => cluster.node(id));
    if (hasStruck || !voters.every(({ spec }) => spec.disk.raft?.snapshot.index)) return undefined;
    const running = voters.filter(({ process }) => process.state === 'running');
    const struck = strike(cluster, leader, running);
    hasStruck = struck !== undefined;
    return struck;
  });
}

export function losingDisk(): Fault {
  return once((cluster, _, voters) => {
    const { host } = choose(cluster.random, voters) as SimNode;
    cluster.powerOff(host);
    return { what: `empty the disk of ${host}`, undo: () => cluster.start(host, { disk: new Disk() }) };
  });
}

/** The store alone is put back, so its mark shows that it is behind, whoever else is there to say so. */
export function restoringStore(): Fault {
  return once((cluster, _, voters) => {
    const { host, spec } = choose(cluster.random, voters) as SimNode;
    const copy = spec.disk.raft;
    const undo = (): void => {
      const { isUp } = cluster.node(host);
      cluster.kill(host);
      if (copy && spec.disk.raft !== copy) spec.disk.raft = { ...copy, isRolledBack: true };
      if (isUp) cluster.start(host);
    };
    return { what: `copy the store of ${host}, to restore it later`, undo };
  });
}

/** The whole disk is put back, so only the leader can tell. Nothing is promised if another voter reaches it first. */
export function restoringDisk(checkers: QuorumCheckers): Fault {
  const copies = new Map<string, Disk['raft']>();
  return once((cluster, leader, voters) => {
    for (const { host, spec } of voters) if (!copies.has(host)) copies.set(host, spec.disk.raft);
    const followers = voters.filter((voter) => voter !== leader);
    const { host = '', spec } = choose(cluster.random, followers) ?? {};
    const copy = copies.get(host);
    const acknowledged = leader.quorum.raft.leadership?.follower(host)?.matchIndex ?? 0;
    if (!spec || !copy || copy.snapshot.index + copy.entries.length >= acknowledged) return undefined;
    // One that was wrongly thought to have crashed still holds its lease, but does not know of the votes since.
    if (spec.disk.raft?.hard.term !== leader.quorum.raft.replica.hard.term) return undefined;
    const [hosts, others] = [new Set([host]), new Set(cluster.nodes.map((node) => node.host))];
    others.delete(leader.host);
    const cut = separating('', cluster, hosts, others);
    cluster.kill(host);
    spec.disk.raft = copy;
    cluster.start(host);
    checkers.restored(copy.hard.store, leader);
    const undo = (): void => {
      const { isUp } = cluster.node(host);
      if (spec.disk.raft?.hard.store === copy.hard.store) {
        cluster.kill(host);
        spec.disk.raft = undefined;
        if (isUp) cluster.start(host);
      }
      cut?.undo?.();
    };
    return { what: `restore the disk of ${host}, and let it reach only ${leader.host}`, undo };
  });
}

/** Every voter but one is gone for good, and an operator recovers on that one. `onLost` is given a disk that was lost. */
export function losingMajority(onLost: (host: string, disk: Disk) => void): Fault {
  return once((cluster, leader, voters) => {
    const { random, clock } = cluster;
    const survivor = choose(random, voters) as SimNode;
    const lost = leader.quorum.raft.replica.log.voters.filter(({ id }) => id !== survivor.id);
    if (voters.length <= lost.length) return undefined;
    for (const { id } of lost) {
      onLost(id, cluster.node(id).spec.disk);
      cluster.powerOff(id);
    }
    // A holder that is cut off is not told that its lease has gone.
    if (random() < 0.7) clock.after(ISOLATED_MS, isolating(cluster, 'member')?.undo as () => void);
    if (random() < 0.8) cluster.start(survivor.host, { quorum: cluster.quorumSettings });
    clock.after(between(random, 0, 2000), () => recoverUntilDone(cluster, survivor.host));
    const undo = (): void => {
      for (const { id } of lost) cluster.start(id, { disk: new Disk() });
    };
    return { what: `lose every voter but ${survivor.host}, and recover`, atLeastMs: 4000, undo };
  });
}

export function recoverUntilDone(cluster: Cluster, host: string): void {
  const node = cluster.node(host);
  if (node.spec.disk.raft?.hard.generation) return;
  node.ask({ type: 'startRecovery', isConfirmed: true, wallClockMs: node.wallClockMs });
  cluster.clock.after(RETRY_MS, () => recoverUntilDone(cluster, host));
}
