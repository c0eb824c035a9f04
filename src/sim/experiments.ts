import { choose, sample } from '../protocol/core/random.js';
import type { MembershipSettings } from '../protocol/membership/view/settings.js';
import { Cluster } from './cluster.js';
import type { LinkProfile } from './links.js';
import type { SimNode } from './node.js';

export interface Plan {
  readonly nodes: number;
  readonly seed: number;
  readonly trials: number;
  /** How long the idle experiment watches. */
  readonly idleMs: number;
  readonly linkProfile: Partial<LinkProfile>;
  readonly settings: MembershipSettings;
  readonly experiments: readonly ExperimentName[];
}

/** One figure from each trial. Infinity: it did not happen within the limit. */
export type Samples = Record<string, number[]>;

type Experiment = (cluster: Cluster, plan: Plan) => Record<string, number>;

const STEP_MS = 5;
const PAUSE_MS = 3000;
/** Heartbeats that a new watcher gets before the next trial, since the targets are for a member that has been steady. */
const STEADY_HEARTBEATS = 12;

function limitMs({ settings: { detector, suspectTimeoutMs, gossip } }: Cluster): number {
  return 60_000 + 4 * (detector.fallbackTimeoutMs + suspectTimeoutMs + gossip.intervalMs);
}

function timeUntil(cluster: Cluster, condition: () => boolean, stepMs = STEP_MS): number {
  return cluster.timeUntil(condition, limitMs(cluster), stepMs);
}

function anyNode(cluster: Cluster): SimNode {
  return choose(cluster.random, cluster.up) as SimNode;
}

function untilWhole(cluster: Cluster): number {
  return timeUntil(cluster, () => cluster.isWhole(), 50);
}

/** Counts each accusation once, however many nodes come to hold it. */
function accusationsDuring(
  cluster: Cluster,
  act: () => void,
  counts = (_by: SimNode, _id: string) => true,
): { SUSPECT: number; DEAD: number } {
  const seen = { SUSPECT: new Set<string>(), DEAD: new Set<string>() };
  const observe: Parameters<Cluster['observers']['add']>[0] = (by, event) => {
    if (event.event !== 'member' || event.status === 'ALIVE' || event.status === event.previous) return;
    if (counts(by, event.id)) seen[event.status].add(`${event.id} ${event.incarnation}`);
  };
  cluster.observers.add(observe);
  act();
  cluster.observers.delete(observe);
  return { SUSPECT: seen.SUSPECT.size, DEAD: seen.DEAD.size };
}

function untilAllDead(cluster: Cluster, count: number): number {
  const lost = sample(cluster.random, cluster.up, count);
  for (const { host } of lost) cluster.powerOff(host);
  const { up } = cluster;
  const deadMs = timeUntil(cluster, () => up.every(({ membership }) => membership.table.liveCount <= up.length), 20);
  for (const { host } of lost) cluster.start(host);
  untilWhole(cluster);
  return deadMs;
}

export const EXPERIMENTS = {
  idle(cluster, { idleMs, nodes }) {
    const total = (count: 'sentPackets' | 'sentBytes'): number =>
      cluster.up.reduce((sum, { port }) => sum + port[count], 0);
    const [packets, bytes] = [total('sentPackets'), total('sentBytes')];
    const { SUSPECT, DEAD } = accusationsDuring(cluster, () => cluster.runFor(idleMs));
    const nodeSeconds = (nodes * idleMs) / 1000;
    return {
      packetsPerNodeSecond: (total('sentPackets') - packets) / nodeSeconds,
      bytesPerNodeSecond: (total('sentBytes') - bytes) / nodeSeconds,
      falseSuspicionsPerNodeHour: (SUSPECT * 3600) / nodeSeconds,
      falseDeaths: DEAD,
    };
  },

  change(cluster) {
    const owner = anyNode(cluster);
    const { up } = cluster;
    const mark = String(cluster.clock.nowMs);
    owner.ask({ type: 'setTags', tags: { mark } });
    const isEverywhere = (): boolean =>
      up.every(({ membership }) => membership.table.get(owner.id)?.tags.mark === mark);
    const changeMs = timeUntil(cluster, isEverywhere, 1);
    cluster.runFor('500ms');
    return { changeMs };
  },

  crash(cluster) {
    const { id } = anyNode(cluster);
    cluster.kill(id);
    const crashDeadMs = timeUntil(cluster, () => cluster.allHold(id, 'DEAD', undefined));
    untilWhole(cluster.start(id));
    cluster.runFor('1s');
    return { crashDeadMs };
  },

  silent(cluster) {
    const { id } = anyNode(cluster);
    cluster.powerOff(id);
    const silentSuspectMs = timeUntil(cluster, () => cluster.allHold(id, 'SUSPECT', 'DEAD', undefined));
    const silentDeadMs = silentSuspectMs + timeUntil(cluster, () => cluster.allHold(id, 'DEAD', undefined));
    untilWhole(cluster.start(id));
    cluster.runFor('1s');
    return { silentSuspectMs, silentDeadMs };
  },

  pause(cluster) {
    const { id } = anyNode(cluster);
    let pauseClearedMs = 0;
    const { DEAD } = accusationsDuring(cluster, () => {
      cluster.pause(id).runFor(PAUSE_MS).resume(id);
      pauseClearedMs = timeUntil(cluster, () => cluster.allHold(id, 'ALIVE'));
      cluster.runFor('2s');
    });
    return { pauseClearedMs, pauseDeaths: DEAD };
  },

  mass: (cluster, { nodes }) => ({ thirdDeadMs: untilAllDead(cluster, Math.round(nodes / 3)) }),

  survivor: (cluster, { nodes }) => ({ allDeadMs: untilAllDead(cluster, nodes - 1) }),

  partition(cluster) {
    const hosts = cluster.up.map(({ host }) => host);
    const side = new Set(hosts.filter((_, index) => index % 2 === 0));
    const isApart = (): boolean =>
      cluster.up.every(
        ({ host, membership }) => membership.table.liveCount <= (side.has(host) ? side.size : hosts.length - side.size),
      );
    let healedMs = 0;
    const act = (): void => {
      const otherSide = hosts.filter((host) => !side.has(host));
      timeUntil(cluster.split([...side], otherSide), isApart, 500);
      healedMs = untilWhole(cluster.heal());
      cluster.runFor('3s');
    };
    const { DEAD } = accusationsDuring(cluster, act, (by, id) => side.has(by.host) === side.has(id));
    return { healedMs, ownSideDeaths: DEAD };
  },
} satisfies Record<string, Experiment>;

export type ExperimentName = keyof typeof EXPERIMENTS;

/** Forms one cluster, with every node starting in the same instant, and runs each experiment on it in turn. */
export function measure(plan: Plan, onProgress: (done: number, total: number) => void = () => undefined): Samples {
  const { nodes, seed, settings, linkProfile, trials, experiments } = plan;
  const queue = experiments.flatMap((name) => Array<ExperimentName>(name === 'idle' ? 1 : trials).fill(name));
  const cluster = new Cluster({ seed, settings, linkProfile }).startAll(nodes);
  const samples: Samples = { formedMs: [untilWhole(cluster)] };
  cluster.runFor(STEADY_HEARTBEATS * settings.detector.heartbeatIntervalMs);
  for (const [done, name] of queue.entries()) {
    onProgress(done + 1, queue.length + 1);
    for (const [measured, value] of Object.entries((EXPERIMENTS[name] as Experiment)(cluster, plan))) {
      samples[measured] = [...(samples[measured] ?? []), value];
    }
    // In a large cluster the next trial is unlikely to meet a watch that this one disturbed.
    if (name !== 'idle' && name !== 'change' && nodes < 200)
      cluster.runFor(STEADY_HEARTBEATS * settings.detector.heartbeatIntervalMs);
  }
  return samples;
}
