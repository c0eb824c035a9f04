import { choose } from '../../protocol/core/random.js';
import type { Cluster } from '../cluster.js';
import type { SimNode } from '../node.js';
import { between } from '../seeded.js';
import { type Fault, onOneNode } from './faults.js';

const MAX_HOSTS = 16;
const YEAR_MS = 365 * 86_400_000;

/** Replaces the members one by one, until it is undone. Voters, and all of them in some, stop before they start again. */
function deploying(retired: Set<string>): Fault {
  return (cluster) => {
    const { random, clock } = cluster;
    const overlapMs = 50 * 80 ** random();
    const startsFirst = random() < 0.7;
    const waiting = cluster.up.map(({ host }) => host);
    let isOver = false;
    const replaceNext = (): void => {
      const host = waiting.shift();
      if (!host || isOver) return;
      const old = cluster.node(host);
      const isVoter = cluster.quorumSettings?.voters.includes(host);
      if (startsFirst && !isVoter && cluster.nodes.length < MAX_HOSTS) {
        cluster.start(`d${cluster.nodes.length}`);
        retired.add(host);
        clock.after(overlapMs, () => cluster.stop(host));
      } else {
        old.stop();
        clock.after(overlapMs, () => cluster.node(host) === old && !retired.has(host) && cluster.start(host));
      }
      clock.after(overlapMs + between(random, 0, 1000), replaceNext);
    };
    replaceNext();
    const undo = (): void => {
      isOver = true;
    };
    return {
      what: `deploy, ${startsFirst ? 'new' : 'old'} first, ${Math.round(overlapMs)} ms apart`,
      atLeastMs: 8000,
      undo,
    };
  };
}

const cordoning = onOneNode(({ random, up }, node) => {
  const { id } = choose(random, up) as SimNode;
  node.ask({ type: 'cordon', id, reason: undefined });
  return { what: `cordon ${id}`, undo: () => node.ask({ type: 'uncordon', id }) };
});

const notReady = onOneNode((_, node) => {
  node.ask({ type: 'setReady', ready: false });
  return { what: `${node.host} is not ready`, undo: () => node.ask({ type: 'setReady', ready: true }) };
});

const revoking = onOneNode(({ random, running }, node) => {
  const grants = running.find(({ quorum }) => quorum.holdsLease)?.quorum.machine.state.leases.grants.values() ?? [];
  const grant = choose(
    random,
    [...grants].filter(({ traits }) => traits?.kind !== 'seat'),
  );
  if (grant) node.ask({ type: 'revokeGrant', name: grant.name, token: grant.token });
  return grant && { what: `revoke ${grant.name}` };
});

/** Only ever one host's, since two wrong clocks can outvote a right one. It may stay wrong to the end. */
function wrongClock(cluster: Cluster): Fault {
  let victim: SimNode | undefined;
  return ({ random }) => {
    victim ??=
      (random() < 0.6 && cluster.running.find(({ quorum }) => quorum.holdsLease)) || choose(random, cluster.up);
    if (!victim) return undefined;
    const { wallClock } = victim.spec;
    wallClock.errorMs = Math.round(1000 * (YEAR_MS / 1000) ** (random() ** 2)) * (random() < 0.5 ? 1 : -1);
    const undo = (): unknown => random() < 0.5 && Object.assign(wallClock, { errorMs: 0 });
    return { what: `set the wall clock of ${victim.host} by ${wallClock.errorMs} ms`, undo };
  };
}

/** What operators do to a service. `retired` gathers the hosts that a deploy has replaced. */
export function workFaults(cluster: Cluster, retired: Set<string>): Fault[] {
  const deploy = deploying(retired);
  return [deploy, deploy, cordoning, notReady, revoking, wrongClock(cluster)];
}

/** Call until the cluster is well: a command may have been lost with its node, or come before what it was to undo. */
export function restoreNodes(cluster: Cluster, retired?: ReadonlySet<string>): void {
  for (const node of cluster.nodes) {
    if (retired?.has(node.host)) node.stop();
    else if (!node.isUp) cluster.start(node.host);
    else if (!node.self.ready) node.ask({ type: 'setReady', ready: true });
    else if (node.quorum.machine.view.isCordoned(node.id)) node.ask({ type: 'uncordon', id: node.id });
  }
}
