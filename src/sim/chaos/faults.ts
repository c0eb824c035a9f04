import { choose, type Random, shuffled } from '../../protocol/core/random.js';
import type { Cluster } from '../cluster.js';
import { Disk } from '../disk.js';
import type { Role } from '../instance.js';
import type { Cut, LinkProfile } from '../links.js';
import type { SimNode } from '../node.js';
import { between } from '../seeded.js';

/** Strikes, and returns what it did in words and how to undo it. Nothing, if it cannot strike just now. */
export type Fault = (
  cluster: Cluster,
) => { readonly what: string; readonly atLeastMs?: number; undo?(): void } | undefined;

export class Violation extends Error {
  constructor(
    readonly checker: string,
    detail: string,
  ) {
    super(`${checker}: ${detail}`);
  }
}

const MAX_HOSTS = 24;
/** Over the longest backoff. */
const RESTART_LIMIT_MS = 10_000;

export function onOneNode(strike: (cluster: Cluster, node: SimNode) => ReturnType<Fault>): Fault {
  return (cluster) => {
    const node = choose(cluster.random, cluster.running);
    return node && strike(cluster, node);
  };
}

export function cutting(what: string, cluster: Cluster, ...cuts: Cut[]): ReturnType<Fault> {
  const { links } = cluster.network;
  for (const cut of cuts) links.cuts.add(cut);
  return { what, undo: () => cuts.forEach((cut) => void links.cuts.delete(cut)) };
}

export function separating(what: string, cluster: Cluster, a: Cut['from'], b: Cut['to']): ReturnType<Fault> {
  return cutting(what, cluster, { from: a, to: b }, { from: b, to: a });
}

export function isolating(cluster: Cluster, host: string): ReturnType<Fault> {
  return separating(`isolate ${host}`, cluster, new Set([host]), undefined);
}

export function pausing(_: Cluster, { host, process }: SimNode): ReturnType<Fault> {
  process.pause();
  return { what: `pause ${host}`, undo: () => process.resume() };
}

function twoSides(cluster: Cluster): [Set<string>, Set<string>] {
  const hosts = [...shuffled(cluster.random, cluster.nodes)].map(({ host }) => host);
  const size = 1 + Math.floor(cluster.random() * (hosts.length - 1));
  return [new Set(hosts.slice(0, size)), new Set(hosts.slice(size))];
}

function ending(how: 'kill' | 'powerOff' | 'stop', comeback: 'same' | 'blank' | 'moved'): Fault {
  return onOneNode((cluster, { host, spec, addr }) => {
    if (comeback === 'moved' && spec.seeds.includes(addr)) return undefined;
    cluster[how](host);
    const changes = {
      same: () => ({}),
      blank: () => ({ disk: new Disk() }),
      moved: () => ({ addr: cluster.freshAddr() }),
    };
    return { what: `${how} ${host}, to come back ${comeback}`, undo: () => cluster.start(host, changes[comeback]()) };
  });
}

function degrading(what: string, draw: (random: Random) => Partial<LinkProfile>): Fault {
  return ({ network: { links }, random }) => {
    const change = draw(random);
    const before = Object.fromEntries(Object.entries(links.linkProfile).filter(([key]) => key in change));
    links.linkProfile = { ...links.linkProfile, ...change };
    return {
      what: `${what} ${JSON.stringify(change)}`,
      undo: () => Object.assign(links, { linkProfile: { ...links.linkProfile, ...before } }),
    };
  };
}

const names = (hosts: ReadonlySet<string>): string => [...hosts].join(' ');

function splitting(atLeastMs: number): Fault {
  return (cluster) => {
    const [a, b] = twoSides(cluster);
    const cut = separating(`split ${names(a)} | ${names(b)}`, cluster, a, b);
    return cut && { ...cut, atLeastMs };
  };
}

export const FAULTS = {
  loss: degrading('loss', (random) => ({ loss: between(random, 0, 0.3) })),
  duplication: degrading('duplication', (random) => ({ duplication: between(random, 0, 0.3) })),
  delay: degrading('delay', (random) => {
    const delayMs = between(random, 1, 100);
    return { delayMs, jitterMs: between(random, 0, delayMs) };
  }),
  partition: splitting(0),
  // Long enough for each side to declare the other DEAD, so that the healing brings verdicts.
  longPartition: splitting(12_000),
  oneWayPartition: (cluster) => {
    const [from, to] = twoSides(cluster);
    return cutting(`cut ${names(from)} > ${names(to)}`, cluster, { from, to });
  },
  cutLink: (cluster) => {
    const [from, to] = twoSides(cluster).map((side) => new Set([...side].slice(0, 1))) as [Set<string>, Set<string>];
    return cutting(`cut ${names(from)} > ${names(to)}`, cluster, { from, to });
  },
  udpBlock: onOneNode((cluster, { host }) => {
    const hosts = cluster.random() < 0.7 ? new Set([host]) : undefined;
    const what = `block UDP of ${hosts ? host : 'all'}`;
    return cutting(what, cluster, { from: hosts, via: 'datagram' }, { to: hosts, via: 'datagram' });
  }),
  crash: ending('kill', 'same'),
  crashAndMove: ending('kill', 'moved'),
  hostLoss: ending('powerOff', 'same'),
  diskLoss: ending('powerOff', 'blank'),
  restart: ending('stop', 'same'),
  actorCrash: onOneNode((cluster, node) => {
    const { random, clock } = cluster;
    const role = choose(random, [...node.threads.keys()]) as Role;
    const crash = (): void => {
      const thread = node.threads.get(role);
      thread?.crash();
      // In steps, so that a pause of the whole process counts for little.
      const watch = (leftMs: number): void => {
        if (node.threads.get(role) !== thread) return;
        if (leftMs <= 0)
          throw new Violation('an actor that dies is restarted', `the ${role} actor of ${node.host} was not`);
        node.process.at(node.process.nowMs + 1000, () => watch(leftMs - 1000));
      };
      watch(RESTART_LIMIT_MS);
    };
    const isRepeated = random() < 0.4;
    crash();
    // Most likely while it is starting.
    if (isRepeated) clock.after(between(random, 0, 150), crash);
    return { what: `crash the ${role} actor of ${node.host}${isRepeated ? ', twice' : ''}` };
  }),
  // It cannot relearn the view, so its readers must be told what is gone.
  lostView: onOneNode((cluster, { host }) => {
    const cut = isolating(cluster.crashActor(host, 'membership'), host);
    return cut && { ...cut, what: `${cut.what}, and crash its membership actor`, atLeastMs: 12_000 };
  }),
  pause: onOneNode(pausing),
  slowNode: onOneNode(({ random }, { host, process }) => {
    const worstMs = between(random, 20, 900);
    process.lagMs = () => random() ** 3 * worstMs;
    return {
      what: `slow ${host} by up to ${Math.round(worstMs)} ms`,
      undo: () => Object.assign(process, { lagMs: undefined }),
    };
  }),
  churn: (cluster) => {
    const host = `visitor${cluster.nodes.length}`;
    if (cluster.nodes.length >= MAX_HOSTS) return undefined;
    const how = choose(cluster.random, ['kill', 'powerOff', 'stop'] as const) ?? 'kill';
    const { process } = cluster.start(host).node(host);
    return { what: `start ${host}, to ${how} later`, undo: () => process.state !== 'ended' && cluster[how](host) };
  },
  operator: onOneNode(({ random, nodes }, node) => {
    const { id } = choose(random, nodes) as SimNode;
    const commands = [
      { type: 'cordon', id, reason: `by ${node.id}` },
      { type: 'uncordon', id },
      { type: 'forgetMember', id },
      { type: 'setTags', tags: { draw: random().toFixed(3) } },
      { type: 'setReady', ready: random() < 0.5 },
    ] as const;
    const command = choose(random, commands) ?? commands[0];
    node.ask(command);
    return { what: `${node.host}: ${JSON.stringify(command)}` };
  }),
} satisfies Record<string, Fault>;
