import type { WorkFigure } from '../../actors/work/jobs.js';
import type { Scrape, Series } from './scrape.js';

/** Names come from users, so only this many get series of their own. */
const MAX_NAMES = 100;

/** Each node speaks for the processes that use it, so these need no leader. Summed over the nodes, they show work that runs nowhere. */
export function addWork(scrape: Scrape, all: readonly WorkFigure[]): void {
  const byName = new Map<string, WorkFigure>();
  for (const work of all) {
    const twin = byName.get(`${work.kind} ${work.name}`);
    if (twin)
      Object.assign(twin, {
        running: twin.running + work.running,
        lastTickMs: Math.max(twin.lastTickMs, work.lastTickMs),
      });
    else byName.set(`${work.kind} ${work.name}`, { ...work });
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
