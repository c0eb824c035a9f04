import { Counter, Registry } from 'prom-client';
import type { Config } from '../../config/config.js';
import type { TrafficCounts } from '../../protocol/core/network.js';
import { STATUSES, type Status } from '../../protocol/membership/view/record.js';
import type { NodeEvent } from '../events.js';
import type { NodeService } from '../service.js';
import type { Observer } from './observer.js';
import { Scrape, type Series } from './scrape.js';
import { addWork } from './work-metrics.js';

export const METRICS_TYPE = Registry.PROMETHEUS_CONTENT_TYPE;

const TRANSPORTS = [
  ['udp', 'datagram'],
  ['tcp', 'stream'],
] as const;

/** No label names a peer, so the number of series is the same in a cluster of any size. */
export class Metrics {
  /** What is counted as it happens. All else is read afresh for each scrape. */
  readonly #counted = new Registry();
  readonly #changes = this.#counter('member_transitions', 'Changes of status, by the new one.', 'status', 'planned');
  readonly #warnings = this.#counter('warnings', 'Warnings logged.', 'code');
  readonly #leaderChanges: Counter | undefined;
  readonly #leaseEvents: Counter | undefined;

  constructor(
    private readonly node: NodeService,
    private readonly config: Config,
    private readonly observer: Observer,
  ) {
    this.#leaderChanges = config.quorum && this.#counter('quorum_leader_changes', 'New leaders seen.');
    this.#leaseEvents = config.quorum && this.#counter('lease_events', 'Of this node’s leases and shards.', 'reason');
    // increase() misses the first rise of a series that did not exist before it.
    for (const reason of ['granted', 'released', 'lost']) this.#leaseEvents?.inc({ reason }, 0);
    for (const status of STATUSES) this.#changes.inc({ status, planned: 'false' }, 0);
    for (const status of ['SUSPECT', 'DEAD']) this.#changes.inc({ status, planned: 'true' }, 0);
    node.subscribe({ event: (event) => this.#count(event) });
  }

  async text(): Promise<string> {
    const scrape = new Scrape();
    const { user, system } = process.cpuUsage();
    scrape.counter('process_cpu_seconds_total', 'CPU time of the whole process.', (user + system) / 1e6);
    scrape.gauge('process_resident_memory_bytes', 'Resident memory of the whole process.', process.memoryUsage.rss());
    await this.#readMembership(scrape);
    await this.#readDetector(scrape);
    if (this.config.quorum) await this.#readQuorum(scrape);
    if (this.config.quorum) addWork(scrape, this.node.figures);
    addTraffic(scrape, await this.observer.traffic());
    return Registry.merge([scrape.registry, this.#counted]).metrics();
  }

  async #readMembership(scrape: Scrape): Promise<void> {
    const [members, obstacles] = await Promise.all([this.observer.members(), this.observer.obstacles()]);
    const { id, cluster } = await this.node.call('about');
    const seriesOf = (status: Status, cordoned: boolean): Series => {
      const { length } = members.filter((member) => member.status === status && member.cordoned === cordoned);
      return [{ status, cordoned: String(cordoned) }, length];
    };
    const byStatus = STATUSES.flatMap((status) => [seriesOf(status, false), seriesOf(status, true)]);
    const notReady = members.filter(({ status, ready }) => status !== 'DEAD' && !ready);
    const self = members.find((member) => member.id === id);
    scrape.gauge('forge_node_info', 'The names of this node and its cluster.', [[{ id, cluster }, 1]]);
    scrape.gauge('forge_ready', '1 while /readyz answers 200.', Number(obstacles.length === 0));
    scrape.gauge('forge_incarnation', 'Rises when this node restarts, changes or refutes.', self?.incarnation ?? 0);
    scrape.gauge('forge_members', 'Members in the view, this node included.', byStatus);
    scrape.gauge('forge_members_not_ready', 'Members that are not DEAD, and want no work.', notReady.length);
  }

  async #readDetector(scrape: Scrape): Promise<void> {
    const watched = (await this.observer.figures()).filter((figures) => figures.watched);
    const highest = (field: 'phi' | 'roundTripMs'): number =>
      Math.max(0, ...watched.map((figures) => figures[field] ?? 0));
    const { threshold } = this.config.membership.detector;
    scrape.gauge('forge_watched_peers', 'Peers that this node watches.', watched.length);
    scrape.gauge('forge_phi_max', 'The highest phi of a watched peer.', highest('phi'));
    scrape.gauge('forge_phi_threshold', 'The phi above which a peer may be suspected.', threshold);
    scrape.gauge('forge_round_trip_max_seconds', 'To the slowest watched peer.', highest('roundTripMs') / 1000);
  }

  async #readQuorum(scrape: Scrape): Promise<void> {
    const [status, roster] = await Promise.all([this.observer.quorum(), this.observer.roster()]);
    scrape.gauge('forge_quorum_quorate', '1 while this node is quorate.', Number(status.quorate));
    scrape.gauge('forge_quorum_is_leader', '1 while this node leads.', Number(status.role === 'leader'));
    scrape.gauge('forge_quorum_term', 'The latest term that this node knows.', status.term);
    scrape.gauge('forge_quorum_voters', 'Voters in the quorum.', status.voters.length);
    const { length: missing } = status.missing;
    scrape.gauge('forge_members_missing', 'Voters and roster members that this node has no word of.', missing);
    scrape.gauge('forge_roster_epoch', 'The epoch of the latest roster that this node knows.', roster.epoch);
    scrape.gauge('forge_roster_members', 'Members on that roster.', roster.members.length);
  }

  #count(event: NodeEvent): void {
    if (event.event === 'warning') this.#warnings.inc({ code: event.code });
    if (event.event === 'lease') this.#leaseEvents?.inc({ reason: event.reason });
    if (event.event === 'leader' && event.leader !== null) this.#leaderChanges?.inc();
    if (event.event === 'member' && event.previous !== null && event.previous !== event.status) {
      this.#changes.inc({ status: event.status, planned: String(event.planned) });
    }
  }

  #counter(name: string, help: string, ...labelNames: string[]): Counter {
    return new Counter({ name: `forge_${name}_total`, help, labelNames, registers: [this.#counted] });
  }
}

function addTraffic(scrape: Scrape, traffic: TrafficCounts): void {
  for (const direction of ['sent', 'received'] as const) {
    const series = (unit: 'messages' | 'bytes'): Series[] =>
      TRANSPORTS.map(([transport, via]) => [{ transport }, traffic[direction][via][unit]]);
    scrape.counter(`forge_${direction}_messages_total`, `Messages ${direction}.`, series('messages'));
    const help = `Bytes ${direction}, without encryption or framing.`;
    scrape.counter(`forge_${direction}_bytes_total`, help, series('bytes'));
  }
  const dropped = Object.entries(traffic.dropped).map(([cause, count]): Series => [{ cause }, count]);
  scrape.counter('forge_refused_total', 'Packets and connections refused.', dropped);
  scrape.gauge('forge_open_streams', 'TCP connections with peers.', traffic.openStreams);
}
