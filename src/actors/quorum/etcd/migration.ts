// Format 1 has a key for each lease and each member of the roster, which every node wrote by itself. The first step
// leaves an embargo for good, under which no released node grants. The second copies the keys into the log and deletes
// them, so none can renew either. Each of its leases then runs for one more ttl. Any node can finish the work.

import * as v from 'valibot';
import { ForgeError } from '../../../protocol/core/errors.js';
import { stamp } from '../../../protocol/core/fencing.js';
import { drawId } from '../../../protocol/core/random.js';
import { quote } from '../../../protocol/core/text.js';
import type { Grant } from '../../../protocol/leases/lease-table.js';
import type { LogCommand } from '../../../protocol/quorum/commands.js';
import { type Head, recordsOf, STORE_FORMAT } from '../../../protocol/quorum/store/head.js';
import { admissions } from '../../../protocol/roster/roster-table.js';
import { count, text } from '../../../wire/changes.js';
import { textOf } from '../../../wire/store-codec.js';
import { HEAD, type Keyspace, type Listing, recordKey, type Span } from './keyspace.js';

const fromJson = <Value>(schema: v.GenericSchema<unknown, Value>): v.GenericSchema<string, Value> =>
  v.pipe(v.string(), v.parseJson(), schema);

/** Between the two steps it is of the new format, and has only these fields. */
const originSchema = fromJson(
  v.strictObject({ formatVersion: v.picklist([1, STORE_FORMAT]), generation: count, group: count }),
);
const leaseSchema = fromJson(v.object({ holder: text, claim: text, ttlMs: count, generation: count }));

/** Its value says whether there was an embargo already. The origin alone is no fence: a released node follows it. */
const EMBARGO = 'state/embargo';
const OLD_KEYS: Span[] = [
  ['leases/', 'leases0'],
  ['state/', EMBARGO],
  [`${EMBARGO}\0`, HEAD],
  [`${HEAD}\0`, 'state0'],
];
/** Nodes that read at different revisions must not write to the same keys. */
const KEYS_PER_REVISION = 100;

/** Takes the next step, if this head is of format 1 or half-way. Returns whether it was. */
export async function migrate(keyspace: Keyspace, found: string, maxLeaseTtlMs: number): Promise<boolean> {
  const { success, output: origin } = v.safeParse(originSchema, found);
  if (!success) return false;
  const { generation, group } = origin;
  if (origin.formatVersion === 1) {
    const { items } = await keyspace.read([EMBARGO]);
    await keyspace.writeIf(found, [
      { put: HEAD, text: textOf({ formatVersion: STORE_FORMAT, generation, group }) },
      { put: EMBARGO, text: textOf(items.length > 0) },
      { drop: ['state/keeper'] },
    ]);
    return true;
  }

  const { items, revision } = await keyspace.read(['leases/', 'state0']);
  const under = (folder: string): Listing['items'] =>
    items.flatMap((item) =>
      item.key.startsWith(folder) ? { ...item, key: decodeURIComponent(item.key.slice(folder.length)) } : [],
    );
  const commands: LogCommand[] = [
    { type: 'embargo', isOn: under(EMBARGO)[0]?.text === 'true', waitMs: maxLeaseTtlMs, maxTtlMs: 0 },
    ...under('leases/').map(grantOf),
    ...admissions(
      under('state/roster/').map(({ key }) => key),
      stamp(generation, revision),
    ),
  ];
  const first = KEYS_PER_REVISION * revision;
  const records = recordsOf(commands, first);
  for (const { key, commands } of records)
    await keyspace.writeIf(found, [{ put: recordKey(key), text: textOf(commands) }]);
  // Format 1 counted its tokens, epochs and terms in revisions.
  const mark = { generation, group, term: revision, termId: drawId(Math.random), index: revision, since: revision };
  const vacancy = { serial: 0, leader: '', boot: 0, addr: '', promiseMs: 0 };
  const head: Head = { formatVersion: STORE_FORMAT, ...mark, ...vacancy, first, last: first + records.length - 1 };
  await keyspace.writeIf(found, [{ put: HEAD, text: textOf(head) }, ...OLD_KEYS.map((drop) => ({ drop }))]);
  return true;
}

function grantOf({ key: name, text: json, created }: Listing['items'][number]): Grant {
  const { success, output } = v.safeParse(leaseSchema, json);
  if (!success)
    throw new ForgeError('STATE_DAMAGED', `The key of the lease ${quote(name)} in etcd cannot be read. Delete it.`);
  const { holder, claim, ttlMs, generation } = output;
  return { type: 'grant', name, holder, boot: 0, claim, ttlMs, token: stamp(generation, created), atMs: 0 };
}
