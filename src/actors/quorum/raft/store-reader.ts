// Run as a program of its own. LMDB maps its file and trusts every page, so one that is missing or garbled can end
// the process that touches it. This is that process: it prints the store's records, and changes nothing.
import { statSync, writeSync } from 'node:fs';
import { open } from 'lmdb';
import { messageOf } from '../../../protocol/core/errors.js';
import type { Records } from './store-format.js';

export type Reading = { readonly records: Records } | { readonly problem: string; readonly errno: unknown };

function read(path: string): string {
  try {
    // LMDB would take it for a new store.
    if (statSync(path).size === 0) throw new Error('it is empty');
    const rows = open({ path, readOnly: true }).getRange();
    return JSON.stringify({ records: Array.from(rows, ({ key, value }) => [key, value]) });
  } catch (error) {
    return JSON.stringify({ problem: messageOf(error), errno: (error as { code: unknown }).code });
  }
}

// The empty line says that this program has loaded, so that what goes wrong from here on is the store's doing.
writeSync(1, '\n');
process.stdout.write(read(process.argv[2] as string));
