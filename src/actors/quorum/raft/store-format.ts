import * as v from 'valibot';
import { ForgeError } from '../../../protocol/core/errors.js';
import type { LogCommand } from '../../../protocol/quorum/commands.js';
import { BUILT_IN_SETTINGS } from '../../../protocol/quorum/settings.js';
import { NO_SNAPSHOT, type Stored } from '../../../protocol/raft/stored.js';
import { checksumOf } from '../../../storage/checksum.js';
import { otherFormatError } from '../../../storage/storage-error.js';
import { change, count, entries } from '../../../wire/changes.js';

/** Format 1 has no `checksum` or `lastWrite`, and lacks the fields that are optional here or in `change`. */
export const FORMAT_VERSION = 2;

export type Key = number | 'format' | 'hard' | 'snapshot' | 'lastWrite' | 'checksum';
export type Records = readonly (readonly [key: Key, value: unknown])[];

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
  entries,
});

/** A store's `checksum` is the sum of its other records', so a record that is lost or stale shows as well as a garbled one. */
export function checksumOfRecord(key: Key, value: unknown): number {
  return checksumOf([key, value]);
}

/** Nothing for a store that was made, and never written to. Throws what is wrong with it. */
export function decode(records: Records, path: string): Stored<LogCommand> | undefined {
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
