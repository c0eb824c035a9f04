import { leaseClock } from '../../actors/runtime/clocks.js';
import { Schedule } from '../../protocol/work/schedule.js';
import type { WorkService } from '../service.js';
import type { Scrape, Series } from './scrape.js';

/** Names come from users, so only this many get series of their own. */
const MAX_NAMES = 100;

/** Each node speaks for its own process, so these need no leader. Summed over the nodes, they show work that runs nowhere. */
export function addWork(scrape: Scrape, { jobs, remoteLeases }: WorkService): void {
  const { nowMs } = leaseClock;
  const all = [
    ...jobs.map((job) => {
      const { spec } = job;
      const lastTickMs = job instanceof Schedule ? job.lastTickMs : 0;
      return {
        kind: spec.kind,
        name: spec.name,
        wanted: spec.kind === 'shards' ? spec.count : 1,
        running: job.running(nowMs),
        lastTickMs,
      };
    }),
    ...remoteLeases.all.map(({ name, isHeld }) => ({
      kind: 'command',
      name,
      wanted: 1,
      running: Number(isHeld),
      lastTickMs: 0,
    })),
  ];
  const byName = new Map<string, (typeof all)[number]>();
  for (const work of all) {
    const twin = byName.get(`${work.kind} ${work.name}`);
    if (twin)
      Object.assign(twin, {
        running: twin.running + work.running,
        lastTickMs: Math.max(twin.lastTickMs, work.lastTickMs),
      });
    else byName.set(`${work.kind} ${work.name}`, work);
  }
  const shown = [...byName.values()].slice(0, MAX_NAMES);
  const ticks = shown.flatMap(({ name, lastTickMs }): Series[] => (lastTickMs ? [[{ name }, lastTickMs / 1000]] : []));
  const seriesOf = (field: 'running' | 'wanted'): Series[] =>
    shown.map((work) => [{ kind: work.kind, name: work.name }, work[field]]);
  scrape.gauge('forge_work_running', 'How much of it runs here: shards, or 1 for any other kind.', seriesOf('running'));
  scrape.gauge('forge_work_wanted', 'How much of it should run in the whole cluster.', seriesOf('wanted'));
  scrape.gauge(
    'forge_work_unlisted',
    `Names past the first ${MAX_NAMES}, which have no series.`,
    byName.size - shown.length,
  );
  scrape.gauge('forge_schedule_last_tick_timestamp_seconds', 'The last tick that began here.', ticks);
}
