// The metrics that are read at each scrape. No label names a peer, so a cluster of any size has the same series.

import type { WorkFigure } from '../../actors/work/jobs.js';
import type { Config } from '../../config/config.js';
import type { TrafficCounts } from '../../protocol/core/network.js';
import type { DetectorFigures, Member } from '../../protocol/membership/view/listing.js';
import { STATUSES } from '../../protocol/membership/view/record.js';
import type { NodeService } from '../service.js';
import type { Observer } from './observer.js';

type Series = readonly [labels: Record<string, string>, value: number];

/** A name that ends in `_total` is a counter, and any other a gauge. */
export interface Row {
  readonly name: string;
  readonly help: string;
  readonly labelNames?: string[];
  read(): number | Series[] | Promise<number | Series[]>;
}

/** Names of jobs come from users, so only this many get series of their own. */
const MAX_NAMES = 100;

/** Makes rows that are all read from one source. */
function from<Source>(
  source: () => Source | Promise<Source>,
): (name: string, help: string, pick: (source: Source) => number | Series[], ...labelNames: string[]) => Row {
  return (name, help, pick, ...labelNames) => ({
    name: `forge_${name}`,
    help,
    labelNames,
    read: async () => pick(await source()),
  });
}

/** An application's registry has its own of these. */
export const PROCESS_METRICS: Row[] = [
  {
    name: 'process_cpu_seconds_total',
    help: 'CPU time of the whole process.',
    read: () => Object.values(process.cpuUsage()).reduce((sum, micros) => sum + micros) / 1e6,
  },
  {
    name: 'process_resident_memory_bytes',
    help: 'Resident memory of the whole process.',
    read: () => process.memoryUsage.rss(),
  },
];

export function nodeMetrics({ id, cluster, membership }: Config, observer: Observer): Row[] {
  const [fixed, readiness, members] = [from(() => undefined), from(observer.readiness), from(observer.members)];
  const watched = from(async () => (await observer.figures()).filter((figures) => figures.watched));
  const traffic = from(observer.traffic);
  const highest = (all: DetectorFigures[], field: 'phi' | 'roundTripMs'): number =>
    Math.max(0, ...all.map((figures) => figures[field] ?? 0));
  const byTransport = (counts: TrafficCounts['sent'], unit: 'messages' | 'bytes'): Series[] => [
    [{ transport: 'udp' }, counts.datagram[unit]],
    [{ transport: 'tcp' }, counts.stream[unit]],
  ];
  const byCause = ({ dropped }: TrafficCounts): Series[] =>
    Object.entries(dropped).map(([cause, count]) => [{ cause }, count]);
  const incarnation = (all: Member[]): number => all.find((member) => member.id === id)?.incarnation ?? 0;
  const notReady = (all: Member[]): number => all.filter(({ status, ready }) => status !== 'DEAD' && !ready).length;
  return [
    fixed('node_info', 'The names of this node and its cluster.', () => [[{ id, cluster }, 1]], 'id', 'cluster'),
    readiness('ready', '1 while /readyz answers 200.', ({ ready }) => Number(ready)),
    members('incarnation', 'Rises when this node restarts, changes or refutes.', incarnation),
    members('members', 'Members in the view, this node included.', byStatus, 'status', 'cordoned'),
    members('members_not_ready', 'Members that are not DEAD, and want no work.', notReady),
    watched('watched_peers', 'Peers that this node watches.', (all) => all.length),
    watched('phi_max', 'The highest phi of a watched peer.', (all) => highest(all, 'phi')),
    fixed('phi_threshold', 'The phi above which a peer may be suspected.', () => membership.detector.threshold),
    watched('round_trip_max_seconds', 'To the slowest watched peer.', (all) => highest(all, 'roundTripMs') / 1000),
    ...(['sent', 'received'] as const).flatMap((way) => [
      traffic(`${way}_messages_total`, `Messages ${way}.`, (all) => byTransport(all[way], 'messages'), 'transport'),
      traffic(
        `${way}_bytes_total`,
        `Bytes ${way}, without encryption or framing.`,
        (all) => byTransport(all[way], 'bytes'),
        'transport',
      ),
    ]),
    traffic('refused_total', 'Packets and connections refused.', byCause, 'cause'),
    traffic('open_streams', 'TCP connections with peers.', ({ openStreams }) => openStreams),
  ];
}

function byStatus(members: Member[]): Series[] {
  return STATUSES.flatMap((status) =>
    [false, true].map((cordoned): Series => {
      const { length } = members.filter((member) => member.status === status && member.cordoned === cordoned);
      return [{ status, cordoned: String(cordoned) }, length];
    }),
  );
}

export function quorumMetrics(observer: Observer): Row[] {
  const [status, roster] = [from(observer.quorum), from(observer.roster)];
  return [
    status('quorum_quorate', '1 while this node is quorate.', ({ quorate }) => Number(quorate)),
    status('quorum_is_leader', '1 while this node leads.', ({ role }) => Number(role === 'leader')),
    status('quorum_term', 'The latest term that this node knows.', ({ term }) => term),
    status('quorum_voters', 'Voters in the quorum.', ({ voters }) => voters.length),
    status(
      'members_missing',
      'Voters and roster members that this node has no word of.',
      ({ missing }) => missing.length,
    ),
    roster('roster_epoch', 'The epoch of the latest roster that this node knows.', ({ epoch }) => epoch),
    roster('roster_members', 'Members on that roster.', ({ members }) => members.length),
  ];
}

/** Each node speaks for the processes that use it, so these need no leader. Summed over the nodes, they show work that runs nowhere. */
export function workMetrics(node: NodeService): Row[] {
  const work = from(() => summed(node.figures));
  const each =
    (field: 'running' | 'wanted') =>
    (all: WorkFigure[]): Series[] =>
      all.slice(0, MAX_NAMES).map((job) => [{ kind: job.kind, name: job.name }, job[field]]);
  const lastTicks = (all: WorkFigure[]): Series[] =>
    all
      .slice(0, MAX_NAMES)
      .flatMap(({ name, lastTickMs }): Series[] => (lastTickMs ? [[{ name }, lastTickMs / 1000]] : []));
  return [
    work('work_running', 'How much of it runs here: shards, or 1 for any other kind.', each('running'), 'kind', 'name'),
    work('work_wanted', 'How much of it should run in the whole cluster.', each('wanted'), 'kind', 'name'),
    work('work_unlisted', `Names past the first ${MAX_NAMES}, which have no series.`, (all) =>
      Math.max(0, all.length - MAX_NAMES),
    ),
    work('schedule_last_tick_timestamp_seconds', 'The last tick that began here.', lastTicks, 'name'),
  ];
}

/** One figure for each job, however many processes have it. */
function summed(figures: readonly WorkFigure[]): WorkFigure[] {
  const byName = new Map<string, WorkFigure>();
  for (const job of figures) {
    const key = `${job.kind} ${job.name}`;
    const { running = 0, lastTickMs = 0 } = byName.get(key) ?? {};
    byName.set(key, { ...job, running: running + job.running, lastTickMs: Math.max(lastTickMs, job.lastTickMs) });
  }
  return [...byName.values()];
}
