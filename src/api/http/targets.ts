import { type Address, formatAddress, parseAddress } from '../../protocol/core/address.js';
import { refuseIf } from '../../protocol/core/limits.js';
import { quote } from '../../protocol/core/text.js';
import type { Member } from '../../protocol/membership/view/listing.js';

/** One entry of Prometheus's HTTP service discovery. */
interface TargetGroup {
  readonly targets: readonly string[];
  readonly labels: Readonly<Record<string, string>>;
}

/** The members that are not DEAD and have each `tag` of the query, at its `port`. */
export function targetsOf(members: readonly Member[], query: URLSearchParams, ownPort: number): TargetGroup[] {
  const unknown = [...query.keys()].find((key) => key !== 'tag' && key !== 'port');
  refuseIf('The query', unknown === undefined ? undefined : `has ${quote(unknown)}: use only "tag" and "port"`);
  const given = query.get('port') ?? String(ownPort);
  const port = /^\d+$/.test(given) ? Number(given) : 0;
  refuseIf('The port', port >= 1 && port <= 65_535 ? undefined : 'must be a number from 1 to 65535');
  const wanted = query.getAll('tag').map((pair) => {
    const split = pair.indexOf('=');
    refuseIf('A tag', split > 0 ? undefined : 'must be written as tag=key=value');
    return [pair.slice(0, split), pair.slice(split + 1)] as const;
  });
  return members
    .filter(({ status, tags }) => status !== 'DEAD' && wanted.every(([key, value]) => tags[key] === value))
    .map((member) => ({
      targets: [formatAddress({ ...(parseAddress(member.addr) as Address), port })],
      labels: labelsOf(member),
    }));
}

/** Prometheus drops `__meta_` labels after relabelling, so a change of status starts no new series. */
function labelsOf({ id, status, cordoned, ready, tags }: Member): Record<string, string> {
  const labels: Record<string, string> = {
    __meta_forge_id: id,
    __meta_forge_status: status,
    __meta_forge_cordoned: String(cordoned),
    __meta_forge_ready: String(ready),
  };
  for (const [key, value] of Object.entries(tags)) labels[`__meta_forge_tag_${key.replace(/\W/g, '_')}`] = value;
  return labels;
}
