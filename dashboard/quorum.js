import { html, show } from './dom.js';
import { count, duration, name, plural, toneOf } from './words.js';

const MAX_LEASES = 200;

export function showQuorum({ quorum, members }) {
  show('quorum-key', quorum && `term ${quorum.term} · roster of ${count(quorum.rosterSize)}, epoch ${quorum.epoch}`);
  if (!quorum) return show('quorum', html('p.note', 'Off. Set "quorum" on every node for a roster and leases.'));
  const { leader, voters, quorate, problems } = quorum;
  const voter = (id) => {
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

export function showLeases({ value: leases, problem }) {
  if (!leases) return show('leases', problem && html('p.note', `The leases are not known. ${problem}`));
  if (leases.length === 0) return show('leases', html('p.note', 'No lease is held.'));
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

function row(lease) {
  return html(
    'tr',
    html('td', name(lease.name)),
    html('td', html('bdi', lease.holder)),
    html('td.number', String(lease.token)),
    html('td.number.quiet', duration(lease.ttlMs)),
  );
}
