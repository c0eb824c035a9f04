import { inspect } from 'node:util';
import type { Client } from '../api/client.js';

const HELP = `members()            every member, as "node ls --json" shows them
member(id)           one of them
table                the records as they are gossiped, by id, with their reports
cordons()            every cordon, with its version
detector(id?)        gaps, phi and round trip, for one peer or for each that was heard
watchers(id)         who watches a member
cordon(id, reason?)  announces maintenance, and uncordon(id) ends it
self, settings, digest, and _ for the last result

Each line runs in forge-cli, on a fresh copy of the node's state. Only cordon and uncordon change the node.`;

/** The names that a line can use, over one fresh snapshot of the membership actor. */
export async function takeScope(node: Client): Promise<object> {
  const { self, members, records, cordons, detector, watchers, digest, settings } = await node.call('snapshot');
  const watchersById = new Map(watchers);
  return {
    help: { [inspect.custom]: () => HELP },
    self,
    settings,
    digest,
    table: Object.fromEntries(records.map((record) => [record.id, record])),
    members: () => members,
    member: (id: string) => members.find((member) => member.id === id),
    cordons: () => cordons,
    detector: (id?: string) => (id === undefined ? detector : detector.find((peer) => peer.id === id)),
    watchers: (id = self.id) => watchersById.get(id) ?? [],
    cordon: (id: string, reason?: string) => node.call('cordon', { id, reason }),
    uncordon: (id: string) => node.call('uncordon', { id }),
  };
}
