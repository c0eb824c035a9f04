import * as v from 'valibot';
import { ForgeError } from '../../../protocol/core/errors.js';
import { wholeNumber as count } from '../../../protocol/core/schemas.js';
import type { LogCommand } from '../../../protocol/quorum/commands.js';
import { BUILT_IN_SETTINGS } from '../../../protocol/quorum/settings.js';
import { NO_SNAPSHOT, type Stored } from '../../../protocol/raft/stored.js';
import { checksumOf } from '../../../storage/checksum.js';
import { otherFormatError } from '../../../storage/storage-error.js';

/** Format 1 has no `checksum` or `lastWrite`, and lacks the fields that are `added` or optional below. */
export const FORMAT_VERSION = 2;

export type Key = number | 'format' | 'hard' | 'snapshot' | 'lastWrite' | 'checksum';
export type Records = readonly (readonly [key: Key, value: unknown])[];

const added = v.optional(count, 0);
const ids = v.array(v.string());

const change = v.variant('type', [
  v.object({ type: v.literal('noop') }),
  v.object({
    type: v.literal('grant'),
    name: v.string(),
    holder: v.string(),
    boot: added,
    claim: v.string(),
    ttlMs: count,
    token: count,
  }),
  v.object({ type: v.literal('release'), name: v.string(), token: count }),
  v.object({ type: v.literal('roster'), admit: ids, evict: ids, epoch: count }),
  v.object({
    type: v.literal('voters'),
    voters: v.array(v.object({ id: v.string(), store: count })),
    featureLevel: added,
  }),
  v.object({ type: v.literal('embargo'), isOn: v.boolean(), waitMs: added, maxTtlMs: added }),
]);

/** A command that is missing above does not compile, since it could be written and not read back. */
type Readable<Command extends Pick<v.InferOutput<typeof change>, 'type'>> = Command;
export type StoredCommand = Readable<LogCommand>;

const schema = v.object({
  hard: v.object({
    generation: count,
    group: count,
    store: count,
    term: count,
    votedFor: v.string(),
    promiseMs: count,
    isSuperseded: v.boolean(),
    isDisowned: v.optional(v.boolean()),
    commit: count,
  }),
  snapshot: v.object({ index: count, term: count, changes: v.array(change) }),
  entries: v.array(v.object({ term: count, change })),
});

/** A store's `checksum` is the sum of its other records', so a record that is lost or stale shows as well as a garbled one. */
export function checksumOfRecord(key: Key, value: unknown): number {
  return checksumOf([key, value]);
}

/** Nothing for a store that was made, and never written to. Throws what is wrong with it. */
export function decode(records: Records, path: string): Stored<StoredCommand> | undefined {
  const byKey = new Map(records);
  const format = byKey.get('format');
  if (typeof format !== 'number') throw new Error('it has no format version');
  if (format !== 1 && format !== FORMAT_VERSION) throw otherFormatError(path, format, FORMAT_VERSION);
  if (format === 1 && records.length === 1) return undefined;

  const covered = records.filter(([key]) => key !== 'checksum');
  const sum = covered.reduce((total, [key, value]) => total + checksumOfRecord(key, value), 0);
  if (byKey.get('checksum') !== (format === 1 ? undefined : sum)) throw new Error('its checksum differs');

  const rows = records.filter(([key]) => typeof key === 'number');
  const { success, output: stored } = v.safeParse(schema, {
    hard: byKey.get('hard'),
    snapshot: byKey.get('snapshot') ?? NO_SNAPSHOT,
    entries: rows.map(([, entry]) => entry),
  });
  if (!success && levelOf(records) > BUILT_IN_SETTINGS.featureLevel) {
    const message = `${path} holds entries of a later version. Run the forge-cluster that wrote it.`;
    throw new ForgeError('STATE_DAMAGED', message);
  }
  if (!success) throw new Error('a record has the wrong shape');
  const { hard, snapshot, entries } = stored;
  const hasGap = rows.some(([key], offset) => key !== snapshot.index + 1 + offset);
  if (hasGap || hard.commit > snapshot.index + entries.length) throw new Error('its log has a gap');
  return { hard, snapshot, entries };
}

/** The highest feature level that the voters have agreed on, in records of any shape. */
function levelOf(records: Records): number {
  const levels = JSON.stringify(records).matchAll(/"featureLevel":(\d+)/g);
  return Math.max(0, ...Array.from(levels, ([, level]) => Number(level)));
}
