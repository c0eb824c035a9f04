import type { JobInfo, WorkOverview } from '../api/http/work-overview.js';
import { html, type Part, show } from './dom.js';
import { List } from './lists.js';
import { downBadge, isDown } from './members.js';
import { count, duration, name, naturally, time } from './words.js';

const jobList = new List('jobs', 100, showJobs);
const leaseList = new List('leases', 100, showLeases);
let work: WorkOverview;

export function showJobs(latest: WorkOverview = work): void {
  work = latest;
  if (!work) return;
  const ifEmpty = work.jobs.length > 0 ? 'None matches.' : 'No singleton or schedule is running.';
  const jobs = jobList.page(jobList.filter(work.jobs, textsOf).sort(troubleFirst), ifEmpty);
  showTable('jobs', [html('th', 'Name'), html('th', 'Runs on'), html('th.number', 'For')], jobs, (job) => [
    html('td', name(job.name), html('span.aside', job.kind)),
    holderCell(job),
    html('td.number.quiet', job.sinceMs ? time(job.sinceMs, duration(Math.max(0, work.nowMs - job.sinceMs))) : '–'),
  ]);
}

export function showLeases(latest: WorkOverview = work): void {
  work = latest;
  if (!work) return;
  const ifEmpty = work.leases.length > 0 ? 'None matches.' : 'No other lease is held.';
  const leases = leaseList.page(leaseList.filter(work.leases, textsOf).sort(troubleFirst), ifEmpty);
  const titles = [html('th', 'Name'), html('th', 'Holder'), html('th.number', 'Token'), html('th.number', 'TTL')];
  show('leases-key', `${count(work.leases.length)} held`);
  showTable('leases', titles, leases, (lease) => [
    html('td', name(lease.name)),
    holderCell(lease),
    html('td.number', String(lease.token)),
    html('td.number.quiet', duration(lease.ttlMs)),
  ]);
}

function showTable<Row extends JobInfo>(id: string, titles: Part, rows: Row[], cells: (row: Row) => Part): void {
  const body = rows.map((row) => html('tr', { 'data-key': row.name }, cells(row)));
  show(id, rows.length > 0 && [html('thead', html('tr', titles)), html('tbody', body)]);
}

function textsOf({ name, kind, holder = 'nobody', ending }: JobInfo): unknown[] {
  return [name, kind, holder, ending];
}

function troubleFirst(a: JobInfo, b: JobInfo): number {
  const isTroubled = ({ holder, ending }: JobInfo): number => Number(!holder || isDown(holder) || Boolean(ending));
  return isTroubled(b) - isTroubled(a) || naturally(a.name, b.name);
}

function holderCell({ holder, ending }: JobInfo): Element {
  if (!holder) return html('td', html('span.badge.dead', 'nobody'));
  return html(
    'td',
    html(
      'div.facts',
      html('bdi', holder),
      downBadge(holder),
      ending && html('span.badge.cordoned', ending === 'revoked' ? 'revoked' : 'handing over'),
    ),
  );
}
