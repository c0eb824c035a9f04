import type { Overview } from '../api/http/observer.js';
import { byId, html, show } from './dom.js';
import { count, duration, name, toneOf } from './words.js';

type Row = Overview['members'][number];

/** Rows are drawn a page at a time, trouble first. The filter searches all of them. */
const PAGE_SIZE = 100;
const VIEWS: Record<string, (member: Row) => boolean> = {
  All: () => true,
  Alive: ({ status }) => status === 'ALIVE',
  Suspect: ({ status }) => status === 'SUSPECT',
  Dead: ({ status }) => status === 'DEAD',
  Cordoned: ({ cordoned }) => cordoned,
  'Not ready': ({ ready, status }) => !ready && status !== 'DEAD',
};
const collator = new Intl.Collator('en', { numeric: true });

let overview: Overview;
let view = 'All';
let limit = PAGE_SIZE;

export function showMembers(latest: Overview = overview): void {
  overview = latest;
  const words = (byId('filter') as HTMLInputElement).value.toLowerCase().split(/\s+/).filter(Boolean);
  const found = overview.members.filter((member) => words.every((word) => matches(member, word)));
  const listed = found
    .filter((member) => VIEWS[view]?.(member))
    .sort((a, b) => urgency(b) - urgency(a) || collator.compare(a.id, b.id));
  show(
    'views',
    Object.entries(VIEWS).map(([label, includes]) => {
      const total = html('span', count(found.filter(includes).length));
      return html('button', { type: 'button', value: label, 'aria-pressed': label === view }, `${label} `, total);
    }),
  );
  show('members', listed.slice(0, limit).map(row));
  show(
    'more',
    listed.length === 0 && 'No member matches.',
    listed.length > limit && [
      `Showing ${count(limit)} of ${count(listed.length)}. `,
      html('button', { type: 'button' }, 'Show more'),
    ],
  );
}

function matches({ id, addr, tags, cordonReason = '' }: Row, word: string): boolean {
  const texts = [id, addr, cordonReason, ...Object.entries(tags).map((pair) => pair.join('='))];
  return texts.some((text) => text.toLowerCase().includes(word));
}

function urgency(member: Row): number {
  return { suspect: 4, dead: 3, planned: 2 }[toneOf(member)] ?? Number(member.cordoned || !member.ready);
}

function row(member: Row): Element {
  const { id, addr, status, planned, cordoned, cordonReason, ready, tags, lastHeardMs, incarnation } = member;
  const isSelf = id === overview.node.id;
  return html(
    'tr',
    html('td', name(id), isSelf && html('span.aside', 'this node')),
    html(
      'td',
      html(
        'div.facts',
        html(`span.status.${toneOf(member)}`, { title: `Incarnation ${incarnation}` }, status),
        planned && !cordoned && html('span.badge.planned', 'left'),
        !ready && status !== 'DEAD' && html('span.badge.unready', 'not ready'),
        cordoned && html('span.badge.cordoned', 'cordoned'),
        cordonReason && html('bdi.reason', cordonReason),
      ),
    ),
    html('td', html('code', addr)),
    html('td', html('div.facts', Object.entries(tags).map(tag))),
    html('td.number.quiet', lastHeardMs === null ? '–' : `${duration(lastHeardMs)} ago`),
  );
}

function tag([key, value]: [string, string]): Element {
  return html('span.tag', html('bdi.quiet', `${key}=`), html('bdi', value));
}

function narrow(toView: string): void {
  view = toView;
  limit = PAGE_SIZE;
  showMembers();
}

byId('filter').addEventListener('input', () => narrow(view));
byId('views').addEventListener('click', ({ target }) => narrow((target as Element).closest('button')?.value ?? view));
byId('more').addEventListener('click', ({ target }) => {
  if ((target as Element).closest('button')) limit += PAGE_SIZE;
  showMembers();
});
