import { choose } from '../../protocol/core/random.js';
import { LONGEST_GAP_MS } from '../../protocol/quorum/leader-contact.js';
import type { JobSpec, LeaseHolder, ShardsSpec } from '../../protocol/work/io.js';
import type { Shards } from '../../protocol/work/shards.js';
import { Cluster } from '../cluster.js';
import type { SimJob, SimWork } from '../job.js';
import type { SimNode } from '../node.js';
import { between } from '../seeded.js';
import { Violation } from './faults.js';
import { quorumFaults } from './quorum-faults.js';
import { type ChaosResult, ChaosRun } from './run.js';
import { loseWrites, storeFaults } from './store-faults.js';
import { WorkCheckers } from './work-checkers.js';
import { restoreNodes, workFaults } from './work-faults.js';

const FAULTS_MS = 20_000;
/** Twice the longest that a balance waits. */
const HEALING_LIMIT_MS = 120_000;
const TICK_MS = 500;

interface App {
  readonly rooms: SimJob;
  seen?: LeaseHolder | null;
}

/** Every process runs a singleton, a schedule and two groups, under faults and deploys. Then all must run again, in balance. */
export function workChaos(seed: number, keepsTrace = false): ChaosResult {
  const voters = seed % 3 === 0 ? [] : ['n1', 'n2', 'n3'];
  const maxClockDrift = seed % 2 ? 0.01 : 0.2;
  const settings = {
    voters,
    maxClockDrift,
    maxLeaseTtlMs: 3000,
    evictAfterMs: 4000,
    compactAfterEntries: seed % 5 ? 2000 : 8,
  };
  const cluster = new Cluster({ seed, quorum: settings });
  const { random, store } = cluster;
  const run = new ChaosRun(cluster, keepsTrace);
  const checkers = new WorkCheckers(cluster);
  const apps = new Map<SimNode, App>();
  const count = choose(random, [1, 3, 8, 16, 40]) as number;
  const isWeighted = random() < 0.3;
  let isHealed = false;
  let lastTickMs = 0;

  /** Most work ends soon after its signal. Some throws unasked, and some ignores the signal. */
  const work: SimWork = (started) => {
    const { process } = started.job.node;
    const { tickMs } = started.view;
    checkers.started(started);
    started.onAbort = () =>
      process.runAfter(isHealed || random() < 0.9 ? 200 * random() ** 3 : 4000 * random(), () => started.settle());
    if (tickMs !== undefined) {
      lastTickMs = tickMs;
      process.runAfter(isHealed ? 10 : 3 * TICK_MS * random() ** 3, () => started.settle());
    } else if (!isHealed && random() < 0.1) {
      process.runAfter(3000 * random(), () => started.settle('on purpose'));
    }
  };

  cluster.onStart = (node) => {
    const { holder } = node.quorum;
    const ttlMs = choose(random, [1000, 2000, 3000]) as number;
    const add = (spec: Pick<JobSpec, 'kind' | 'name'> & Partial<JobSpec>): SimJob =>
      holder.add({ ttlMs, drainTimeoutMs: 2000, releaseOnCrash: false, tags: {}, ...spec } as JobSpec, work);
    const app: App = {
      rooms: add({
        kind: 'shards',
        name: 'rooms',
        count,
        weight: isWeighted ? (choose(random, [0.5, 1, 3]) as number) : 1,
      }),
    };
    add({ kind: 'shards', name: 'caches', count: 4, weight: 1, releaseOnCrash: true });
    add({ kind: 'singleton', name: 'billing' });
    add({ kind: 'schedule', name: 'report', nextTick: (afterMs) => (Math.floor(afterMs / TICK_MS) + 1) * TICK_MS });
    holder.watch('billing', (seen) => Object.assign(app, { seen }));
    apps.set(node, app);
  };

  const lacking = (): Violation | undefined => {
    const owners = Array.from({ length: count }, (_, shard) => checkers.validRun('rooms', shard));
    const billing = checkers.validRun('billing');
    if (owners.includes(undefined) || [0, 1, 2, 3].some((shard) => !checkers.validRun('caches', shard)) || !billing)
      return new Violation('all work runs after healing', 'a shard or the singleton has no owner');
    if (Math.abs(lastTickMs - checkers.wallClockMs) > 3 * TICK_MS)
      return new Violation(
        'ticks go on after healing',
        `the last is ${Math.round(lastTickMs - checkers.wallClockMs)} ms from now`,
      );
    const weightOf = (node: SimNode): number => ((apps.get(node) as App).rooms.spec as ShardsSpec).weight;
    const weights = cluster.up.reduce((sum, node) => sum + weightOf(node), 0);
    for (const node of cluster.up) {
      const { rooms, seen } = apps.get(node) as App;
      const load = owners.filter((owner) => owner?.job === rooms).length;
      const copy = node.quorum.holder.runner.jobs.get(rooms.id) as Shards | undefined;
      if (Math.abs(load - (count * weightOf(node)) / weights) >= 1)
        return new Violation('the balance is within one after healing', `${node.host} has ${load} of ${count}`);
      if (
        seen?.token !== billing.view.token ||
        owners.some((owner, shard) => copy?.placeOf(shard)?.token !== owner?.view.token)
      )
        return new Violation('every process learns who owns what', `${node.host} has not`);
    }
    return undefined;
  };

  const requireHealth = (retired: ReadonlySet<string>): void => {
    const isHealthy = (): boolean => {
      restoreNodes(cluster, retired);
      return cluster.up.every(({ host }) => !retired.has(host)) && !lacking();
    };
    if (cluster.timeUntil(isHealthy, HEALING_LIMIT_MS, 500) > HEALING_LIMIT_MS) throw lacking();
  };

  return run.play(seed, () => {
    for (const host of ['n1', 'n2', 'n3', 'member', 'other'].slice(0, 4 + (seed % 4 === 0 ? 1 : 0)))
      cluster.start(host, { drift: maxClockDrift * (choose(random, [-1, 1, between(random, -1, 1)]) as number) });
    cluster.runFor(between(random, 0, 6000));
    const retired = new Set<string>();
    const faults = [...quorumFaults(cluster, () => undefined), ...(store ? storeFaults(store) : [])];
    const operatorFaults = workFaults(cluster, retired);
    const backup = new Map(store?.rows);
    run.strikeFor(FAULTS_MS, [...faults, ...operatorFaults], () => undefined, ...operatorFaults);
    isHealed = true;
    requireHealth(retired);
    if (store && random() < 0.3 && !retired.has('n1')) {
      cluster.runFor(LONGEST_GAP_MS);
      run.note(loseWrites(cluster, backup));
      cluster.runFor('10s');
      requireHealth(retired);
    }
  });
}
