// Run as a program of its own, on a store that is about to be opened. LMDB maps its file and trusts every page,
// so one that is missing or garbled can end the process that touches it. This is that process.
import { statSync } from 'node:fs';
import { ABORT, open } from 'lmdb';
import { messageOf } from '../../protocol/errors.js';

const path = process.argv[2] as string;
try {
  const { size } = statSync(path);
  // LMDB would take it for a new store, and write to it.
  if (size === 0) throw new Error('it is empty');
  const db = open({ path, overlappingSync: false });
  const { pageSize, lastPageNumber } = db.getStats() as { pageSize: number; lastPageNumber: number };
  // The lost part of a page would read as zeros.
  if (size % pageSize !== 0 && size < (lastPageNumber + 1) * pageSize) throw new Error('it is cut short');
  Array.from(db.getRange());
  // Only a write reads the list of free pages.
  db.transactionSync(() => {
    db.putSync('trial', true);
    return ABORT;
  });
} catch (error) {
  process.stdout.write(messageOf(error));
  process.exitCode = 1;
}
