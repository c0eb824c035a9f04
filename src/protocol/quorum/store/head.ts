// A shared store holds a log of numbered records, and one head that says who leads and which records count. Every write
// replaces the head, and only if it is still as its writer last saw it. No head ever recurs, so a write that comes late,
// or twice, does nothing. That is all that is asked of the store: no watch, no lease and no clock.

import { pageFrom } from '../../core/paging.js';
import type { LogCommand } from '../commands.js';
import type { Mark } from '../succession.js';

export const STORE_FORMAT = 2;
/** A record stops growing here, well inside what etcd takes in one request. */
const RECORD_BYTES = 256 * 1024;

export interface Head extends Mark {
  readonly formatVersion: typeof STORE_FORMAT;
  /** The index at which this term began. */
  readonly since: number;
  /** Counts this term's writes. */
  readonly serial: number;
  /** The state is the commands of these records, in order. */
  readonly first: number;
  readonly last: number;
  /** Empty once the leader has given up. */
  readonly leader: string;
  readonly boot: number;
  readonly addr: string;
  /** How long after this head is replaced or challenged some leader may still believe in its lease. */
  readonly promiseMs: number;
  /** From a member that would take over, with the number of members that it holds ALIVE. */
  readonly challenge?: { readonly id: number; readonly alive: number };
}

export interface LogRecord {
  readonly key: number;
  readonly commands: readonly LogCommand[];
}

/** Durable before it is answered, and whole or not at all. The records before the new head's first are dropped. */
export interface Swap {
  readonly type: 'swap';
  readonly expected: Head | undefined;
  readonly head: Head;
  readonly record?: LogRecord;
}

/** Reads are linearizable. The answers are a head or nothing, the commands, and whether the head was as expected. */
export type StoreRequest =
  { readonly type: 'readHead' } | { readonly type: 'readLog'; readonly first: number; readonly last: number } | Swap;

/** As many of these commands as fit in one record, from `offset` on. */
export function recordOf(commands: readonly LogCommand[], key: number, offset = 0): LogRecord {
  return { key, commands: pageFrom(commands, offset, RECORD_BYTES) };
}

export function recordsOf(commands: readonly LogCommand[], key: number, offset = 0): LogRecord[] {
  if (offset >= commands.length) return [];
  const record = recordOf(commands, key, offset);
  return [record, ...recordsOf(commands, key + 1, offset + record.commands.length)];
}
