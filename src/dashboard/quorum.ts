import type { Overview } from '../api/http/observer.js';
import { html, show } from './dom.js';
import { count, name, toneOf } from './words.js';

export function showQuorum({ quorum, members }: Overview): void {
  show('quorum-key', quorum && `term ${quorum.term} · roster of ${count(quorum.rosterSize)}, epoch ${quorum.epoch}`);
  if (!quorum) {
    show('quorum', html('p.note', 'Off. Set "quorum" on every node for a roster, leases, singletons and shards.'));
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
