import { choose } from '../../protocol/core/random.js';
import type { Answer } from '../../protocol/messaging/packets.js';
import { Cluster } from '../cluster.js';
import { between } from '../seeded.js';
import type { SimWorker } from '../worker.js';
import { type Fault, Violation } from './faults.js';
import { MessageService, SHARDS, TIMEOUT_MS } from './message-service.js';
import { quorumFaults } from './quorum-faults.js';
import { type ChaosResult, ChaosRun } from './run.js';
import { storeFaults } from './store-faults.js';
import { restoreNodes } from './work-faults.js';

const FAULTS_MS = 12_000;
const HEALING_LIMIT_MS = 120_000;
/** Far under any ttl. */
const TAKEOVER_MS = 300;
const DAEMONS = ['n1', 'n2', 'n3'];
const EMBEDDING = 'member';

/**
 * Two workers on each of three daemons, and one program with a node of its own, all send and handle messages and share a
 * group. First come faults. Then comes a restart of every process in turn, which must fail no request to a shard.
 */
export function messageChaos(seed: number, keepsTrace = false): ChaosResult {
  const cluster = new Cluster({ seed, quorum: { voters: seed % 3 === 0 ? [] : DAEMONS, evictAfterMs: 60_000 } });
  const { random, store } = cluster;
  const run = new ChaosRun(cluster, keepsTrace);
  const service = new MessageService(cluster);
  const until = (what: Violation, condition: () => boolean, limitMs = HEALING_LIMIT_MS): void => {
    if (cluster.timeUntil(condition, limitMs, 20) > limitMs) throw what;
  };
  const settle = (): void =>
    until(new Violation('all work runs after healing', 'a shard or the singleton has no owner'), () => {
      restoreNodes(cluster);
      while (service.workers.length < 2 * DAEMONS.length) service.startWorker(service.shortestOf(DAEMONS));
      return cluster.isWhole() && cluster.running.some(({ quorum }) => quorum.holdsLease) && service.isWhole;
    });
  cluster.onStart = (node) => node.host === EMBEDDING && service.add(node);

  const restartAll = (): void => {
    const pause = (): unknown => cluster.runFor(between(random, 0, 600));
    const stuck = new Violation('a stop ends', 'a process is still draining');
    for (const worker of service.workers) {
      const startsFirst = random() < 0.5;
      if (startsFirst) service.startWorker(worker.host);
      pause();
      service.stop(worker);
      until(stuck, () => !worker.isUp);
      if (!startsFirst) service.startWorker(worker.host);
    }
    for (const host of [...DAEMONS, EMBEDDING]) {
      const node = cluster.node(host);
      service.stop(node);
      until(stuck, () => !node.isUp);
      pause();
      cluster.start(host);
      settle();
      cluster.runFor(1500);
    }
  };

  return run.play(seed, () => {
    for (const host of [...DAEMONS, EMBEDDING]) cluster.start(host, { drift: between(random, -0.05, 0.05) });
    settle();
    const faults = [...quorumFaults(cluster, () => undefined), ...(store ? storeFaults(store) : [])];
    const ofWorkers = workerFaults(service);
    run.strikeFor(FAULTS_MS, [...faults, ...ofWorkers], () => undefined, ...ofWorkers);
    service.isCalm = true;
    settle();
    cluster.runFor(3 * TIMEOUT_MS);
    settle();

    run.note('restart everything in turn');
    service.onShardFailure = ({ code, message }) => {
      throw new Violation('a planned move fails no request', `${code}: ${message}`);
    };
    restartAll();
    cluster.runFor(1000);
    service.onShardFailure = undefined;

    let answers: readonly Answer[] | undefined;
    service.broadcast((all) => {
      answers = all;
    });
    const incomplete = new Violation('a broadcast reaches every handler', `not all ${service.size} answered`);
    until(incomplete, () => answers?.filter(({ body }) => body).length === service.size, TIMEOUT_MS);

    const victim = service.workers.find((worker) => service.runsBilling(worker)) ?? (service.workers[0] as SimWorker);
    victim.kill();
    const late = new Violation(
      'a dead worker’s work is freed at once',
      `the singleton or one of ${SHARDS} shards waits`,
    );
    until(late, () => service.isAllRunning, TAKEOVER_MS);
  });
}

function workerFaults(service: MessageService): Fault[] {
  const onOne =
    (verb: string, strike: (worker: SimWorker) => unknown, undo?: (worker: SimWorker) => unknown): Fault =>
    ({ random }) => {
      const worker = choose(random, service.workers);
      if (worker) strike(worker);
      return worker && { what: `${verb} a worker of ${worker.host}`, undo: () => undo?.(worker) };
    };
  const replace = ({ host }: SimWorker): unknown => service.startWorker(host);
  return [
    onOne('kill', (worker) => worker.kill(), replace),
    onOne('stop', (worker) => service.stop(worker), replace),
    onOne('cut off', (worker) => worker.cutOff()),
    onOne(
      'pause',
      ({ process }) => process.pause(),
      ({ process }) => process.resume(),
    ),
  ];
}
