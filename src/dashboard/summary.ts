import type { Overview } from '../api/http/observer.js';
import { html, legible, show, svg } from './dom.js';
import { count, name, plural, toneOf } from './words.js';

const TONES = ['alive', 'planned', 'suspect', 'dead'];
/** Up to here the bar has a segment for each member. */
const MAX_SEGMENTS = 60;
const MIN_SHARE = 0.008;

export function showSummary({ node, members, quorum }: Overview): void {
  const missing = quorum?.missing ?? [];
  const size = members.length + missing.length;
  const totals = TONES.map((tone) => members.filter((member) => toneOf(member) === tone).length);
  const [alive = 0, planned = 0, suspect = 0, dead = 0] = totals;
  const headline =
    alive === size && alive > 1
      ? `All ${count(alive)} members alive`
      : `${count(alive)} of ${plural(size, 'member')} alive`;
  const cordoned = members.filter((member) => member.cordoned).length;
  const notReady = members.filter((member) => !member.ready && member.status !== 'DEAD').length;
  const notes: [total: number, tone: string, words: string][] = [
    [dead, 'dead', 'dead'],
    [missing.length, 'dead', 'missing'],
    [suspect, 'suspect', 'suspect'],
    [planned, 'planned', 'down as planned'],
    [cordoned, 'cordoned', 'cordoned'],
    [notReady, 'unready', 'not ready'],
  ];

  document.title = legible(`${count(alive)}/${count(size)} alive · ${node.cluster}`);
  show('identity', name(node.cluster), html('span.quiet', 'as seen by'), name(node.id), html('code', node.addr));
  show(
    'summary',
    html('h1', headline),
    html(
      'p.notes',
      ...notes.map(([total, tone, words]) => total > 0 && html(`span.${tone}`, `${count(total)} ${words}`)),
    ),
    bar([alive, planned, suspect, dead + missing.length], size),
    node.obstacles.map(({ code, message }) => html('p.obstacle', html('code', code), message)),
  );
}

function bar(totals: number[], size: number): Element {
  const segments = TONES.flatMap((tone, index) => {
    const total = totals[index] ?? 0;
    if (size <= MAX_SEGMENTS) return Array<{ tone: string; share: number }>(total).fill({ tone, share: 1 / size });
    return total > 0 ? { tone, share: Math.max(total / size, MIN_SHARE) } : [];
  });
  const whole = segments.reduce((sum, { share }) => sum + share, 0);
  const gap = 0.25;
  let x = 0;
  const rects = segments.map(({ tone, share }) => {
    const width = ((100 + gap) * share) / whole;
    x += width;
    return svg(`rect.${tone}`, { x: `${x - width}%`, width: `${width - gap}%`, height: '100%', rx: 2 });
  });
  return svg('svg.bar', { 'aria-hidden': true }, rects);
}
