import type { Overview } from '../api/http/observer.js';
import type { WorkOverview } from '../api/http/work-overview.js';
import { byId, legible } from './dom.js';
import { showMembers } from './members.js';
import { showPhi } from './phi.js';
import { showQuorum } from './quorum.js';
import { showShards } from './shards.js';
import { showSummary } from './summary.js';
import { showTimeline } from './timeline.js';
import { moment } from './words.js';
import { showJobs, showLeases } from './work.js';

const POLL_MS = 1000;
/** A frozen node takes the connection and says nothing, so only a deadline finds it. */
const OVERVIEW_DEADLINE_MS = 4000;
/** Longer than the node waits for its leader, so that its own explanation arrives. */
const WORK_DEADLINE_MS = 8000;

let hasQuorum = false;
let heardAtMs: number | undefined;
let workAtMs: number | undefined;

async function ask<Value>(path: string, deadlineMs: number): Promise<{ value?: Value; problem?: string }> {
  try {
    const response = await fetch(path, { signal: AbortSignal.timeout(deadlineMs) });
    const body = await response.json();
    return response.ok ? { value: body } : { problem: body.message };
  } catch (error) {
    return {
      problem: (error as Error).name === 'TimeoutError' ? 'The node does not answer.' : 'The node cannot be reached.',
    };
  }
}

/** Each answer is whole, so there is nothing to catch up on after a gap or a restart. */
async function refreshOverview(): Promise<void> {
  const { value: overview, problem } = await ask<Overview>('overview', OVERVIEW_DEADLINE_MS);
  showLink(overview !== undefined, problem);
  if (!overview) return;
  hasQuorum = overview.quorum !== undefined;
  for (const showPart of [showSummary, showMembers, showPhi, showQuorum, showTimeline]) showPart(overview);
  document.querySelector('main')?.removeAttribute('hidden');
}

/** It costs the leader something, so a tab that nobody sees does not ask. What was last known stays, marked as stale. */
async function refreshWork(): Promise<void> {
  if (!hasQuorum) byId('work').hidden = true;
  if (!hasQuorum || document.hidden) return;
  const { value: work, problem } = await ask<WorkOverview>('overview/work', WORK_DEADLINE_MS);
  if (work) workAtMs = Date.now();
  byId('work').hidden = false;
  byId('work').classList.toggle('stale', !work);
  announce('work-problem', work ? '' : `Who runs what is not known. ${problem} ${asOf(workAtMs)}`);
  if (work) for (const showPart of [showJobs, showLeases, showShards]) showPart(work);
}

function asOf(atMs: number | undefined): string {
  return atMs ? `What you see is from ${moment(atMs)}. ` : '';
}

function showLink(isLive: boolean, problem: string | undefined): void {
  if (isLive) heardAtMs = Date.now();
  document.body.dataset.link = isLive ? 'live' : 'lost';
  byId('lost').hidden = isLive;
  announce('link', isLive ? 'Live' : 'Lost');
  if (isLive) return;
  announce('lost', `This page has lost its node. ${problem} ${asOf(heardAtMs)}Trying again every second.`);
  document.title = 'Lost · forge-cluster';
}

/** A screen reader speaks every write to these elements, even of the same words. */
function announce(id: string, text: string): void {
  if (byId(id).textContent !== legible(text)) byId(id).textContent = legible(text);
}

function repeat(refresh: () => Promise<void>): Promise<void> {
  return refresh().finally(() => setTimeout(repeat, POLL_MS, refresh));
}

await repeat(refreshOverview);
await repeat(refreshWork);
