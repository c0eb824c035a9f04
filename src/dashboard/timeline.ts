import type { Handover } from '../api/http/handovers.js';
import type { Overview } from '../api/http/observer.js';
import type { TimelineEntry } from '../api/http/timeline.js';
import type { Cause, MemberChange } from '../protocol/membership/view/status.js';
import { ALREADY_DOWN, CAUSE_WORDS, whyDown } from './causes.js';
import { byId, html, type Part, show } from './dom.js';
import { clock, count, day, name, naturally, tag, time, toneOf } from './words.js';

const MAX_NAMED = 4;
/** A node that took longer than this to hear of a member cannot say how that was when it started. */
const STARTING_MS = 10_000;
const ENDINGS: Record<NonNullable<Handover['reason']>, string> = {
  released: 'released',
  expired: 'its lease ran out',
  crashed: 'its holder crashed',
  revoked: 'revoked',
};

/** An entry's tone, its words, and a detail to set quietly after them. */
type Description = [tone: string, words: Part, detail?: Part];

export function showTimeline(overview: Overview): void {
  const selection = getSelection();
  const isSelected = selection?.isCollapsed === false && selection.containsNode(byId('timeline'), true);
  show('timeline-key', isSelected ? 'paused while text is selected' : 'newest first');
  if (isSelected) return;
  const entries = overview.timeline.toReversed();
  const days = entries.map(({ atMs }) => day(atMs));
  show(
    'timeline',
    entries.map((entry, index) => {
      const heading = days[index] as string;
      return [heading !== days[index - 1] && html('li.day', { 'data-key': heading }, heading), item(entry, overview)];
    }),
  );
}

function item(entry: TimelineEntry, overview: Overview): Element {
  const [tone, words, detail] = describe(entry, overview);
  return html(
    'li',
    { 'data-key': entry.serial },
    time(entry.atMs, clock(entry.atMs)),
    html(`span.status.${tone}`),
    html('p', subjects(entry), words, detail && html('span.quiet', ' ·\u00a0', detail)),
  );
}

function subjects({ ids: unsorted, count: total }: TimelineEntry): Part {
  if (total === 0) return undefined;
  const ids = unsorted.toSorted(naturally);
  const named = ids.slice(0, MAX_NAMED).flatMap((id, index) => [index > 0 && ', ', name(id)]);
  const title = ids.slice(MAX_NAMED).join(', ') + (total > ids.length ? ', …' : '');
  return [...named, total > MAX_NAMED && html('span', { title }, ` and ${count(total - MAX_NAMED)} more`), ' '];
}

function describe({ event, changed, atMs }: TimelineEntry, { node, startedAtMs }: Overview): Description {
  switch (event.event) {
    case 'member':
      if (event.status === event.previous) return describeUpdate(event, changed);
      if (event.id === node.id && event.previous === null) return ['alive', 'started', 'this node'];
      return describeTransition(event, atMs - startedAtMs < STARTING_MS);
    case 'handover':
      return describeHandover(event);
    case 'reaped':
      return ['planned', 'dropped from the table'];
    case 'joined':
      return ['alive', 'This node joined the cluster'];
    case 'leader':
      if (event.leader === null) return ['suspect', 'No leader', `term ${event.term}`];
      return ['leader', [name(event.leader), ' leads'], `term ${event.term}`];
    case 'roster':
      return ['planned', `Roster of ${count(event.size)}`, `epoch ${event.epoch}`];
    case 'warning':
      return ['suspect', html('code', event.code), html('bdi', event.message)];
  }
}

function describeHandover({ kind, from, to, reason }: Handover): Description {
  const isLoss = reason === 'expired' || reason === 'crashed';
  const detail = [kind, reason && ENDINGS[reason]].filter(Boolean).join(', ');
  const tone = isLoss ? 'suspect' : 'leader';
  if (from === undefined) return [tone, ['started on ', name(to ?? '')]];
  if (to === undefined) return [tone, ['ended on ', name(from)], detail];
  return [tone, from === to ? ['restarted on ', name(to)] : ['moved from ', name(from), ' to ', name(to)], detail];
}

function describeTransition(event: MemberChange, isAtStart: boolean): Description {
  const { status, previous, reason, discovered } = event;
  // An event counts any cordon, even one that came after the failure.
  const planned = reason === 'left' || (event.planned && !discovered);
  if (reason === 'refuted') return ['alive', 'answers again', `was ${previous}`];
  if (status === 'ALIVE' && discovered) return ['alive', 'already running when this node joined'];
  if (status === 'ALIVE') return ['alive', previous ? 'rejoined' : 'joined'];
  const why = whyDown({ status, cause: reason as Cause, planned });
  if (discovered)
    return [toneOf({ status, planned }), isAtStart ? ALREADY_DOWN : 'already down when this node heard of it', why];
  return [toneOf(event), why, status];
}

function describeUpdate(
  { cordoned, ready, addr, tags, reason, discovered }: MemberChange,
  changed: readonly string[],
): Description {
  if (reason === 'left') return ['planned', CAUSE_WORDS.left];
  if (discovered && cordoned) return ['cordoned', 'already cordoned when this node joined'];
  // An event does not carry the cordon's reason, so a change of that alone shows as no difference.
  if (changed.length === 0) return ['cordoned', 'has a new cordon reason'];
  const phrases: Record<string, string> = {
    cordoned: cordoned ? 'cordoned' : 'uncordoned',
    ready: ready ? 'ready' : 'not ready',
    addr: `moved to ${addr}`,
    tags: 'changed its tags',
  };
  const tone = { cordoned: cordoned ? 'cordoned' : 'alive', ready: ready ? 'alive' : 'unready' }[changed[0] as string];
  const pairs = changed.includes('tags') ? Object.entries(tags).map((pair) => [tag(pair), ' ']) : [];
  return [tone ?? 'planned', changed.map((field) => phrases[field]).join(', '), pairs.length > 0 && pairs];
}
