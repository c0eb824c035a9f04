import type { Overview } from '../api/http/observer.js';
import type { TimelineEntry } from '../api/http/timeline.js';
import type { MemberChange, Reason } from '../protocol/membership/view/status.js';
import { html, type Part, show } from './dom.js';
import { clock, count, name, toneOf } from './words.js';

const MAX_NAMED = 4;
const CAUSES: Partial<Record<Reason, string>> = { silent: 'silent', refused: 'port refused' };

/** An entry's tone, its words, and a detail to set quietly after them. */
type Description = [tone: string, words: Part, detail?: string];

export function showTimeline({ timeline }: Overview): void {
  show('timeline', timeline.toReversed().map(item));
}

function item(entry: TimelineEntry): Element {
  const [tone, words, detail] = describe(entry);
  const at = new Date(entry.atMs);
  return html(
    'li',
    html('time', { datetime: at.toISOString(), title: at.toString() }, clock(at)),
    html(`span.status.${tone}`),
    html('p', subjects(entry), words, detail && html('span.quiet', ' ·\u00a0', html('bdi', detail))),
  );
}

function subjects({ ids, count: total }: TimelineEntry): Part {
  if (total === 0) return undefined;
  const named = ids.slice(0, MAX_NAMED).flatMap((id, index) => [index > 0 && ', ', name(id)]);
  const title = ids.slice(MAX_NAMED).join(', ') + (total > ids.length ? ', …' : '');
  return [...named, total > MAX_NAMED && html('span', { title }, ` and ${count(total - MAX_NAMED)} more`), ' '];
}

function describe({ event, changed }: TimelineEntry): Description {
  switch (event.event) {
    case 'member':
      return event.status === event.previous ? describeUpdate(event, changed) : describeTransition(event);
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
      return ['suspect', html('code', event.code), event.message];
  }
}

function describeTransition(event: MemberChange): Description {
  const { status, previous, reason, planned } = event;
  if (reason === 'left') return ['planned', 'left'];
  if (reason === 'refuted') return ['alive', 'ALIVE again', `refuted ${previous}`];
  if (status === 'ALIVE') return ['alive', previous ? 'rejoined' : 'joined'];
  return [toneOf(event), status, [CAUSES[reason], planned && 'planned'].filter(Boolean).join(', ')];
}

function describeUpdate(
  { cordoned, ready, addr, tags, reason }: MemberChange,
  changed: readonly string[],
): Description {
  if (reason === 'left') return ['planned', 'left'];
  // An event does not carry the cordon's reason, so a change of that alone shows as no difference.
  if (changed.length === 0) return ['cordoned', 'has a new cordon reason'];
  const phrases: Record<string, string> = {
    cordoned: cordoned ? 'cordoned' : 'uncordoned',
    ready: ready ? 'ready' : 'not ready',
    addr: `moved to ${addr}`,
    tags: 'changed its tags',
  };
  const tone = { cordoned: cordoned ? 'cordoned' : 'alive', ready: ready ? 'alive' : 'unready' }[changed[0] as string];
  const pairs = changed.includes('tags') ? Object.entries(tags).map((pair) => pair.join('=')) : [];
  return [tone ?? 'planned', changed.map((field) => phrases[field]).join(', '), pairs.join(' ')];
}
