import { Counter, Gauge, Registry } from 'prom-client';
import type { Config } from '../../config/config.js';
import { configError } from '../../protocol/core/errors.js';
import { STATUSES } from '../../protocol/membership/view/record.js';
import type { NodeEvent } from '../events.js';
import type { NodeService } from '../service.js';
import { nodeMetrics, PROCESS_METRICS, quorumMetrics, type Row, workMetrics } from './metric-rows.js';
import type { Observer } from './observer.js';

/** A registry for /metrics. Each node has its own, since several may share a process. */
export function ownRegistry(node: NodeService, config: Config, observer: Observer): Registry {
  const registry = new Registry();
  for (const row of PROCESS_METRICS) registry.registerMetric(metricOf(row));
  addMetrics(registry, node, config, observer);
  return registry;
}

/** Adds a node's metrics to a registry, and returns how to take them out again. */
export function addMetrics(registry: Registry, node: NodeService, config: Config, observer: Observer): () => void {
  const ofQuorum = config.quorum ? [...quorumMetrics(observer), ...workMetrics(node)] : [];
  const read = [...nodeMetrics(config, observer), ...ofQuorum].map((row) => [row.name, metricOf(row)] as const);
  const { counters, count } = eventCounters(config.quorum !== undefined);
  const metrics = new Map([...read, ...counters]);
  const taken = [...metrics.keys()].find((name) => registry.getSingleMetric(name));
  if (taken) throw configError('startNode', `"registry" has ${taken} already. Give each node a registry of its own.`);
  for (const metric of metrics.values()) registry.registerMetric(metric);
  const unsubscribe = node.subscribe({ event: count });
  return () => {
    unsubscribe();
    for (const name of metrics.keys()) registry.removeSingleMetric(name);
  };
}

/** Read afresh at each scrape. What cannot be read has no series, and does not fail the application's own metrics. */
function metricOf({ name, help, labelNames = [], read }: Row): Counter | Gauge {
  const collect = async (): Promise<void> => {
    const series = await (async () => read())().catch(() => []);
    metric.reset();
    if (labelNames.length === 0) metric.remove();
    for (const [labels, value] of typeof series === 'number' ? [[{}, series] as const] : series)
      metric.inc(labels, value);
  };
  const metric = new (name.endsWith('_total') ? Counter : Gauge)({ name, help, labelNames, collect, registers: [] });
  return metric;
}

/** What is counted as it happens. */
function eventCounters(hasQuorum: boolean): { counters: Map<string, Counter>; count(event: NodeEvent): void } {
  const counters = new Map<string, Counter>();
  const counter = (what: string, help: string, ...labelNames: string[]): Counter => {
    const name = `forge_${what}_total`;
    const made = new Counter({ name, help, labelNames, registers: [] });
    counters.set(name, made);
    return made;
  };
  const changes = counter('member_transitions', 'Changes of status, by the new one.', 'status', 'planned');
  const warnings = counter('warnings', 'Warnings logged.', 'code');
  const leaders = hasQuorum ? counter('quorum_leader_changes', 'New leaders seen.') : undefined;
  const leases = hasQuorum ? counter('lease_events', 'Of this node’s leases and shards.', 'reason') : undefined;
  // increase() misses the first rise of a series that did not exist before it.
  for (const reason of ['granted', 'released', 'lost']) leases?.inc({ reason }, 0);
  for (const status of STATUSES) changes.inc({ status, planned: 'false' }, 0);
  for (const status of ['SUSPECT', 'DEAD']) changes.inc({ status, planned: 'true' }, 0);
  const count = (event: NodeEvent): void => {
    if (event.event === 'warning') warnings.inc({ code: event.code });
    if (event.event === 'lease') leases?.inc({ reason: event.reason });
    if (event.event === 'leader' && event.leader !== null) leaders?.inc();
    if (event.event === 'member' && event.previous !== null && event.previous !== event.status)
      changes.inc({ status: event.status, planned: String(event.planned) });
  };
  return { counters, count };
}
