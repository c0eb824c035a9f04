// Three voters beside three etcd members: on loopback, on one disk, and both up while they take turns.
import { Voters } from '../../quorum/voters.js';
import { withEtcd, withEtcdClient } from '../rivals/etcd.js';

export const WARM_UP_MS = 10_000;

/** Gives `work` both clusters. `options` are those of `Voters.run`. */
export const withClusters = (work, options = {}) =>
  Voters.run(
    (voters) => withEtcd(async (etcd) => work(voters, await etcd.start({ wrapper: options.wrapper }))),
    options,
  );

/** Gives `work` a client for each side: a member that does not vote, and a client of etcd's leader. */
export const withClients = (work, options) =>
  withClusters(
    async (voters, etcd) =>
      withEtcdClient(await etcd.leader(), (theirs) => work({ ours: voters.members[0], theirs }, voters, etcd)),
    options,
  );

/** Reports `measure` of each of `sides` in each trial. They take turns to go first. */
export async function alternate(sides, { trials, report, warmUp }, measure) {
  const turns = Object.entries(sides);
  for (const [, subject] of turns) await warmUp?.(subject);
  for (let trial = 0; trial < trials; trial++) {
    for (const [side, subject] of turns) report(side, await measure(subject));
    turns.reverse();
  }
}
