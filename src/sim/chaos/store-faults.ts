import { choose } from '../../protocol/core/random.js';
import type { Cluster } from '../cluster.js';
import { Disk } from '../disk.js';
import type { SimNode } from '../node.js';
import { between } from '../seeded.js';
import { type SimStore, STORE_HOST } from '../store.js';
import { cutting, type Fault, onOneNode, separating, Violation } from './faults.js';
import { onLeader } from './quorum-faults.js';

const STORE = new Set([STORE_HOST]);
const IDLE_MS = 5000;
/** The least that a process takes to start. */
const START_MS = 200;

function cutFromPeers(cluster: Cluster, host: string): ReturnType<Fault> {
  const peers = cluster.nodes.flatMap((node) => (node.host === host ? [] : node.host));
  return separating(`cut ${host} from its peers`, cluster, new Set([host]), new Set(peers));
}

/** Between one node and the store, or its peers. A request that is held up may land after its sender has given up. */
const LINK_FAULTS: ((cluster: Cluster, node: SimNode) => ReturnType<Fault>)[] = [
  (cluster, { host }) => separating(`cut ${host} from the store`, cluster, new Set([host]), STORE),
  (cluster, { host }) => cutting(`lose the store's answers to ${host}`, cluster, { from: STORE, to: new Set([host]) }),
  (cluster, { host }) => cutFromPeers(cluster, host),
  (cluster, { host }) => {
    const delayMs = 20 * 300 ** cluster.random();
    const ends = cluster.random() < 0.5 ? { from: new Set([host]), to: STORE } : { from: STORE, to: new Set([host]) };
    return cutting(`delay ${[...ends.from]} > ${[...ends.to]} by ${Math.round(delayMs)} ms`, cluster, {
      ...ends,
      delayMs,
    });
  },
];

export function storeFaults(store: SimStore): Fault[] {
  const changing = (changes: Partial<SimStore>): ReturnType<Fault> => {
    Object.assign(store, changes);
    return {
      what: `the store: ${JSON.stringify(changes)}`,
      undo: () => Object.assign(store, { state: 'up', flushMs: 2, readOnlyHost: undefined }),
    };
  };
  return [
    ...LINK_FAULTS.flatMap((strike) => [onLeader(strike), onOneNode(strike)]),
    () => changing({ state: 'down' }),
    () => changing({ state: 'full' }),
    // It then sees each challenge, and cannot object.
    onLeader((cluster, { host }) => {
      const faults = [changing({ readOnlyHost: host }), cutFromPeers(cluster, host)];
      return {
        what: `refuse the writes of ${host}, and cut it from its peers`,
        undo: () => faults.forEach((fault) => void fault?.undo?.()),
      };
    }),
    ({ random }) => changing({ flushMs: Math.round(10 * 300 ** random()) }),
    (cluster) =>
      cutting('lose some answers of the store', cluster, { from: STORE, loss: between(cluster.random, 0, 0.3) }),
  ];
}

/** The store goes back, and perhaps its leader with it. Some node that knew it is left, or nobody could tell. */
export function loseWrites(cluster: Cluster, backup: ReadonlyMap<number, string>): string {
  const { random } = cluster;
  const { host = 'n1' } = cluster.up.find(({ quorum }) => quorum.holdsLease) ?? {};
  const isEmptied = random() < 0.4;
  const fate = choose(random, ['stays', 'restarts', 'is replaced'] as const);
  (cluster.store as SimStore).rows = new Map(isEmptied ? [] : backup);
  if (fate !== 'stays')
    cluster
      .kill(host)
      .runFor(START_MS)
      .start(host, fate === 'restarts' ? {} : { disk: new Disk() });
  return `${isEmptied ? 'empty' : 'restore'} the store, while its leader ${fate}`;
}

/** Once the work has ebbed, nothing is written, and only the leader reads. */
export function requireIdleStore(cluster: Cluster, limitMs: number): void {
  let busyAtMs = cluster.clock.nowMs;
  cluster.store?.listeners.add((host, { type }) => {
    if (type !== 'readHead' || !cluster.node(host).quorum.holdsLease) busyAtMs = cluster.clock.nowMs;
  });
  if (cluster.timeUntil(() => cluster.clock.nowMs - busyAtMs > IDLE_MS, limitMs, 250) > limitMs)
    throw new Violation('an idle cluster leaves its store alone', 'it was never quiet');
}
