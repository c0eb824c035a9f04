import type { Overview } from '../api/http/observer.js';
import type { LeaseInfo } from '../protocol/leases/operations.js';
import { byId } from './dom.js';
import { showMembers } from './members.js';
import { showPhi } from './phi.js';
import { showLeases, showQuorum } from './quorum.js';
import { showSummary } from './summary.js';
import { showTimeline } from './timeline.js';
import { clock } from './words.js';

const POLL_MS = 1000;
/** A frozen node takes the connection and says nothing, so only a deadline finds it. */
const OVERVIEW_DEADLINE_MS = 4000;
/** Longer than the node waits for its leader, so that its own explanation arrives. */
const LEASES_DEADLINE_MS = 8000;

let hasQuorum = false;
let heardAtMs: number | undefined;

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

async function refreshLeases(): Promise<void> {
  showLeases(hasQuorum ? await ask<LeaseInfo[]>('leases', LEASES_DEADLINE_MS) : {});
}

function showLink(isLive: boolean, problem: string | undefined): void {
  if (isLive) heardAtMs = Date.now();
  document.body.dataset.link = isLive ? 'live' : 'lost';
  byId('lost').hidden = isLive;
  announce('link', isLive ? 'Live' : 'Lost');
  if (isLive) return;
  const since = heardAtMs ? `What you see is from ${clock(heardAtMs)}. ` : '';
  announce('lost', `This page has lost its node. ${problem} ${since}Trying again every second.`);
  document.title = 'Lost · forge-cluster';
}

/** A screen reader speaks every write to these elements, even of the same words. */
function announce(id: string, text: string): void {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

function repeat(refresh: () => Promise<void>): Promise<void> {
  return refresh().finally(() => setTimeout(repeat, POLL_MS, refresh));
}

await repeat(refreshOverview);
await repeat(refreshLeases);
