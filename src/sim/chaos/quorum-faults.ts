import { type Message, streamTo } from '../../protocol/core/network.js';
import { choose, type Random } from '../../protocol/core/random.js';
import type { QuorumPayload } from '../../protocol/quorum/messages.js';
import type { QuorumCall } from '../../protocol/quorum/operations.js';
import type { VoterSettings } from '../../protocol/quorum/settings.js';
import { pack } from '../../wire/quorum-codec.js';
import type { Cluster } from '../cluster.js';
import type { SimNode } from '../node.js';
import { between } from '../seeded.js';
import { cutting, FAULTS, type Fault, isolating, onOneNode, pausing, separating, Violation } from './faults.js';

export function onLeader(strike: (cluster: Cluster, leader: SimNode) => ReturnType<Fault>): Fault {
  return (cluster) => {
    const leader = cluster.running.find(({ quorum }) => quorum.holdsLease);
    return leader && strike(cluster, leader);
  };
}

/** A command with no `id` of its own is given that of any member. */
function commanding(commands: readonly { type: QuorumCall['type']; id?: string }[], beforehand: () => void): Fault {
  return onOneNode(({ random, nodes }, node) => {
    const { id } = choose(random, nodes) as SimNode;
    const chosen = choose(random, commands);
    const command = { ...chosen, id: chosen?.id ?? id } as QuorumCall;
    beforehand();
    node.ask(command, beforehand);
    return { what: `${node.host}: ${JSON.stringify(command)}` };
  });
}

/** Settings that may differ between nodes, as they do during a rollout. */
export function varied(random: Random, settings: VoterSettings): VoterSettings {
  return {
    ...settings,
    maxLeaseTtlMs: choose(random, [3000, 12_000, 12_000]) as number,
    electionTimeoutMs: choose(random, [1000, 1000, 1500, 2500]) as number,
    heartbeatMs: choose(random, [100, 100, 50, 200]) as number,
  };
}

export function changingVoters(excuseLeader: () => void): Fault {
  return commanding([{ type: 'addVoter' }, { type: 'removeVoter' }], excuseLeader);
}

const KEPT_PER_KIND = 8;
const REPLAYED = 12;

/** Delivers old messages again. Each kind is kept apart, or heartbeats would crowd out the rest. */
function replaying(cluster: Cluster, excuseLeader: () => void): Fault {
  const { random, network } = cluster;
  const kept = new Map<string, [SimNode, Message<QuorumPayload>][]>();
  cluster.eavesdroppers.add((sender, message) => {
    const { body } = message;
    const kind = `${body.type} ${body.type === 'raft' ? body.payload.type : body.type === 'request' && body.call.type}`;
    const messages = kept.get(kind) ?? [];
    const slot = messages.length < KEPT_PER_KIND ? messages.length : Math.floor(random() * KEPT_PER_KIND);
    messages[slot] = [sender, message];
    kept.set(kind, messages);
  });
  return () => {
    for (let count = 0; count < REPLAYED; count++) {
      const [sender, message] = choose(random, choose(random, [...kept.values()]) ?? []) ?? [];
      const recipient = cluster.up.find(({ id }) => id === message?.to) ?? choose(random, cluster.up);
      if (!sender || !message || !recipient || network.links.isCut(sender.host, recipient.host)) continue;
      // It may be an operator's.
      if (message.body.type === 'request') excuseLeader();
      recipient.port.endpoint.receive(pack(message), streamTo(sender.addr, 'consensus'));
    }
    return { what: 'replay old quorum messages' };
  };
}

/** An operator who sees only the leader takes the other voters for lost, and asks what a recovery would do. */
const hastyRecovery = onLeader((cluster, leader) => {
  const { clock, network, random } = cluster;
  const node = cluster.node('member');
  const others = new Set(cluster.nodes.filter((other) => other !== leader && other !== node).map(({ host }) => host));
  const canTalk = (): boolean =>
    leader.quorum.holdsLease &&
    [node, leader].every(({ isWell, spec }) => isWell && spec.disk.isSound) &&
    network.links.linkProfile.loss === 0 &&
    !network.links.isCut(node.host, leader.host);
  if (node === leader || !canTalk() || node.quorum.status().leader !== leader.id) return undefined;
  let hasTalked = true;
  let isAnswered = false;
  const watch = (): void => {
    hasTalked &&= canTalk();
    if (hasTalked && !isAnswered) clock.after(20, watch);
  };
  clock.after(between(random, 0, 7000), () =>
    node.ask({ type: 'startRecovery', isConfirmed: false, wallClockMs: node.wallClockMs }, (outcome) => {
      isAnswered = true;
      if (hasTalked && 'value' in outcome)
        throw new Violation('no recovery while a leader serves', `${node.host} would depose ${leader.host}`);
    }),
  );
  watch();
  const what = `cut ${node.host} from all but ${leader.host}, and try a recovery`;
  const cut = separating(what, cluster, new Set([node.host]), others);
  return cut && { ...cut, atLeastMs: 8000 };
});

/** The leader lives on behind it, perhaps with a holder. With a forged FIN, the other voters see it crash. */
function firewalling(forgesFin: boolean): Fault {
  return onLeader(({ network, nodes, random }, leader) => {
    const behind = new Set([leader.host, ...(random() < 0.6 ? ['member'] : [])]);
    // Some still reach both sides.
    const others = nodes.filter(({ host }) => !behind.has(host) && random() < 0.9).map(({ host }) => host);
    const what = `${forgesFin ? 'close' : 'reset'} the streams from ${[...behind].join(' ')} to ${others.join(' ')}`;
    return { what, undo: network.firewall(behind, new Set(others), forgesFin) };
  });
}

/** A holder goes quiet and comes back, and then both it and the leader are lost. */
const nappingHolder = onLeader((cluster, leader) => {
  const { process, spec, isWell } = cluster.node('member');
  const napMs = (spec.quorum as VoterSettings).maxLeaseTtlMs / 2;
  if (!isWell) return undefined;
  process.pause();
  cluster.clock.after(napMs, () => process.resume());
  const loss = cluster.clock.after(napMs + 50, () => {
    process.pause();
    leader.end(false);
  });
  const undo = (): void => {
    loss.cancel();
    process.resume();
    if (!cluster.node(leader.host).isUp) cluster.start(leader.host);
  };
  return { what: `pause member twice, and kill ${leader.host} between`, atLeastMs: 2.5 * napMs, undo };
});

const { churn: _churn, diskLoss: _diskLoss, operator: _operator, ...NETWORK_AND_PROCESS_FAULTS } = FAULTS;

/** Those for any back end. None costs a voter its store. */
export function quorumFaults(cluster: Cluster, excuseLeader: () => void): Fault[] {
  return [
    ...Object.values(NETWORK_AND_PROCESS_FAULTS),
    replaying(cluster, excuseLeader),
    onOneNode((_, { host, spec }) => {
      const quorum = varied(cluster.random, spec.quorum as VoterSettings);
      cluster.start(host, { quorum });
      return { what: `restart ${host} with ${JSON.stringify(quorum)}` };
    }),
    commanding([{ type: 'transfer' }, { type: 'transfer', id: '' }, { type: 'evict' }], excuseLeader),
    onOneNode((cluster, { host }) => isolating(cluster, host)),
    onLeader((cluster, { host }) => isolating(cluster, host)),
    onLeader((cluster, { host }) => {
      // Within a lease, so that the followers' promises are all that keeps a second leader out.
      const cut = isolating(cluster, host);
      for (const other of cluster.running) if (other.host !== host) cluster.start(other.host);
      return cut && { ...cut, what: `${cut.what}, and restart the others` };
    }),
    onLeader((cluster, { host }) => {
      const delayMs = between(cluster.random, 50, 1500);
      return cutting(`delay what reaches ${host}`, cluster, { to: new Set([host]), delayMs });
    }),
    onLeader(pausing),
    nappingHolder,
    firewalling(false),
    firewalling(true),
    firewalling(true),
    onLeader((cluster, { host }) => {
      cluster.kill(host);
      return { what: `kill ${host}`, undo: () => cluster.start(host) };
    }),
    onLeader((cluster, { host }) => {
      cluster.powerOff(host);
      return { what: `cut the power of ${host}`, undo: () => cluster.start(host) };
    }),
  ];
}

export const VOTER_FAULTS: Fault[] = [
  hastyRecovery,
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
