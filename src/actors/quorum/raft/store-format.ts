// A store holds the last whole write and each one since, as JSON by its number. So a commit is one short append.

import { crc32 } from 'node:zlib';
import * as v from 'valibot';
import { ForgeError } from '../../../protocol/core/errors.js';
import type { LogCommand } from '../../../protocol/quorum/commands.js';
import { BUILT_IN_SETTINGS } from '../../../protocol/quorum/settings.js';
import { NO_SNAPSHOT, type Stored, type StoreWrite, storedBy } from '../../../protocol/raft/stored.js';
import { otherFormatError } from '../../../storage/storage-error.js';
import { change, count, entries } from '../../../wire/changes.js';
import { parseWrite } from './write-mark.js';

export const FORMAT_VERSION = 2;

/** `hard` and `snapshot` are keys of format 1, whose numbers are those of single entries. */
export type Key = number | 'format' | 'lastWrite' | 'hard' | 'snapshot';
export type Records = readonly (readonly [key: Key, value: unknown])[];

/** A write on its way to the store's thread, which text reaches sooner than objects do. */
export interface EncodedWrite {
  readonly store: number;
  readonly isWhole: boolean;
  readonly json: string;
}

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
  snapshot: v.optional(v.object({ index: count, term: count, changes: v.array(change) })),
  firstIndex: count,
  entries,
});

export function encode(write: StoreWrite<LogCommand>): EncodedWrite {
  return { store: write.hard.store, isWhole: write.snapshot !== undefined, json: JSON.stringify(write) };
}

/** The checksum covers the write's name, so a stale record shows as well as a garbled one. */
export function recordOf(name: string, json: string): string {
  return `${crc32(name + json)}\n${name}\n${json}`;
}

/** Nothing for a store that was made, and never written to. Throws what is wrong with it. */
export function decode(records: Records, path: string): Stored<LogCommand> | undefined {
  const byKey = new Map(records);
  const format = byKey.get('format');
  if (typeof format !== 'number') throw new Error('it has no format version');
  if (format !== 1 && format !== FORMAT_VERSION) throw otherFormatError(path, format, FORMAT_VERSION);
  if (format === 1 && records.length === 1) return undefined;

  const rows = records.filter((row): row is [number, unknown] => typeof row[0] === 'number');
  const [first] = rows[0] ?? [];
  if (rows.some(([key], offset) => key - offset !== first)) throw new Error('its log has a gap');
  const writes = format === 1 ? [writeOfFormat1(byKey, rows)] : writesOf(rows, byKey.get('lastWrite'));
  const { success, output } = v.safeParse(v.array(schema), writes);
  if (!success && levelOf(writes) > BUILT_IN_SETTINGS.featureLevel) {
    const message = `${path} holds entries of a later version. Run the forge-cluster that wrote it.`;
    throw new ForgeError('STATE_DAMAGED', message);
  }
  if (!success) throw new Error('a record has the wrong shape');
  const stored = storedBy(output);
  if (stored.hard.commit > stored.snapshot.index + stored.entries.length) throw new Error('its log has a gap');
  return stored;
}

function writesOf(rows: Records, lastWrite: unknown): unknown[] {
  const parts = rows.map(([key, record]) => {
    const [, name = '', json = ''] = String(record).split('\n');
    if (record !== recordOf(name, json) || parseWrite(name)?.count !== key) throw new Error('its checksum differs');
    return { name, json };
  });
  if (parts.at(-1)?.name !== (lastWrite ?? '')) throw new Error('its last write cannot be reached');
  return parts.map(({ json }) => JSON.parse(json));
}

function writeOfFormat1(byKey: ReadonlyMap<Key, unknown>, rows: Records): object {
  const snapshot = (byKey.get('snapshot') ?? NO_SNAPSHOT) as { index: number };
  const firstIndex = rows[0]?.[0] ?? snapshot.index + 1;
  return { hard: byKey.get('hard'), snapshot, firstIndex, entries: rows.map(([, entry]) => entry) };
}

/** The highest feature level that the voters have agreed on, in writes of any shape. */
function levelOf(writes: readonly unknown[]): number {
  const levels = JSON.stringify(writes).matchAll(/"featureLevel":(\d+)/g);
  return Math.max(0, ...Array.from(levels, ([, level]) => Number(level)));
}
