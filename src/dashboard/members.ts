import type { Overview } from '../api/http/observer.js';
import type { Member } from '../protocol/membership/view/listing.js';
import { ALREADY_DOWN, whyDown } from './causes.js';
import { byId, html, type Part, show } from './dom.js';
import { choice, choose, List } from './lists.js';
import { count, duration, moment, name, naturally, tag, time, toneOf } from './words.js';

const isUnready = ({ ready, status }: Member): boolean => !ready && status !== 'DEAD';
const VIEWS = new Map<string, (member: Member) => boolean>([
  ['All', () => true],
  ['Alive', ({ status }) => status === 'ALIVE'],
  ['Suspect', ({ status }) => status === 'SUSPECT'],
  ['Dead', ({ status }) => status === 'DEAD'],
  ['Cordoned', ({ cordoned }) => cordoned],
  ['Not ready', isUnready],
]);

const list = new List('members', 100, showMembers);
let overview: Overview;
let down = new Map<string, Member>();

export const isDown = (id: string): boolean => down.has(id);

/** To set beside what a member holds, which stays its own until the lease runs out. */
export function downBadge(id: string): Part {
  const member = down.get(id);
  return member && html(`span.badge.${toneOf(member)}`, whyDown(member));
}

/** Trouble comes first. */
export function showMembers(latest: Overview = overview): void {
  overview = latest;
  down = new Map(overview.members.filter(({ cause }) => cause).map((member) => [member.id, member]));
  const view = VIEWS.has(choice('view')) ? choice('view') : 'All';
  const found = list.filter(overview.members, textsOf);
  const listed = found
    .filter((member) => VIEWS.get(view)?.(member))
    .sort((a, b) => urgency(b) - urgency(a) || naturally(a.id, b.id));
  show(
    'views',
    Array.from(VIEWS, ([label, includes]) => {
      const total = html('span', count(found.filter(includes).length));
      return html('button', { type: 'button', value: label, 'aria-pressed': label === view }, `${label} `, total);
    }),
  );
  show('members', list.page(listed, 'No member matches.').map(row));
}

/** All that its row says. */
function textsOf(member: Member): unknown[] {
  const { id, addr, status, cause, cordoned, cordonReason, tags } = member;
  const states = [status, cause, whyDown(member), cordoned && 'cordoned', isUnready(member) && 'not ready'];
  return [id, addr, ...states, cordonReason, ...Object.entries(tags).map((pair) => pair.join('='))];
}

function urgency(member: Member): number {
  return { suspect: 4, dead: 3, planned: 2 }[toneOf(member)] ?? Number(member.cordoned || !member.ready);
}

function row(member: Member): Element {
  const { id, addr, status, cause, cordoned, cordonReason, tags, lastHeardMs, incarnation } = member;
  return html(
    'tr',
    { 'data-key': id },
    html('td', name(id), id === overview.node.id && html('span.aside', 'this node')),
    html(
      'td',
      html(
        'div.facts',
        html(`span.status.${toneOf(member)}`, { title: `Incarnation ${incarnation}` }, status),
        cause && html(`span.cause.${toneOf(member)}`, whyDown(member)),
        isUnready(member) && html('span.badge.unready', 'not ready'),
        cordoned && html('span.badge.cordoned', 'cordoned'),
        cordonReason && html('bdi.reason', cordonReason),
      ),
    ),
    html('td.since.quiet', since(member)),
    html('td', html('code', addr)),
    html('td', html('div.facts', Object.entries(tags).map(tag))),
    html('td.heard.number.quiet', lastHeardMs === null ? '–' : `${duration(lastHeardMs)} ago`),
  );
}

function since({ status, statusForMs }: Member): Part {
  if (statusForMs === null) return status === 'ALIVE' ? html('span.unknown', 'before this node') : ALREADY_DOWN;
  const atMs = overview.listedAtMs - statusForMs;
  return [time(atMs, moment(atMs)), status !== 'ALIVE' && html('small', ` ${duration(statusForMs)} ago`)];
}

byId('views').addEventListener('click', ({ target }) => {
  const view = (target as Element).closest('button')?.value;
  if (view) choose('view', view === 'All' ? '' : view);
  showMembers();
});
