import type { Overview } from '../api/http/observer.js';
import type { LeaseInfo } from '../protocol/leases/operations.js';
import { html, show } from './dom.js';
import { count, duration, name, plural, toneOf } from './words.js';

const MAX_LEASES = 200;

export function showQuorum({ quorum, members }: Overview): void {
  show('quorum-key', quorum && `term ${quorum.term} · roster of ${count(quorum.rosterSize)}, epoch ${quorum.epoch}`);
  if (!quorum) {
    show('quorum', html('p.note', 'Off. Set "quorum" on every node for a roster and leases.'));
    return;
  }
  const { leader, voters, quorate, problems } = quorum;
  const voter = (id: string): Element => {
    const member = members.find((known) => known.id === id);
    return html(`span.status.${member ? toneOf(member) : 'dead'}`, { title: member?.status ?? 'Missing' }, name(id));
  };
  show(
    'quorum',
    html(
      'dl',
      html('div', html('dt', 'Leader'), html('dd', leader === null ? html('span.quiet', 'none') : name(leader))),
      html('div', html('dt', 'State'), quorate ? html('dd', 'quorate') : html('dd.dead', 'not quorate')),
      voters.length > 0 && html('div', html('dt', 'Voters'), html('dd.facts', voters.map(voter))),
    ),
    problems.map((problem) => html('p.obstacle', problem)),
  );
}

export function showLeases({ value: leases, problem }: { value?: LeaseInfo[]; problem?: string }): void {
  if (!leases) {
    show('leases', problem && html('p.note', `The leases are not known. ${problem}`));
    return;
  }
  if (leases.length === 0) {
    show('leases', html('p.note', 'No lease is held.'));
    return;
  }
  const head = html(
    'tr',
    html('th', 'Lease'),
    html('th', 'Holder'),
    html('th.number', 'Token'),
    html('th.number', 'TTL'),
  );
  show(
    'leases',
    html('table', html('thead', head), html('tbody', leases.slice(0, MAX_LEASES).map(row))),
    leases.length > MAX_LEASES && html('p.note', `All ${plural(leases.length, 'lease')} are at /leases.`),
  );
}

function row(lease: LeaseInfo): Element {
  return html(
    'tr',
    html('td', name(lease.name)),
    html('td', html('bdi', lease.holder)),
    html('td.number', String(lease.token)),
    html('td.number.quiet', duration(lease.ttlMs)),
  );
}
