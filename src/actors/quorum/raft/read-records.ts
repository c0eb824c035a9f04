import { spawnSync } from 'node:child_process';
import { accessSync, constants } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { ForgeError } from '../../../protocol/core/errors.js';
import { storageError } from '../../../storage/storage-error.js';
import { THREAD_OPTIONS } from '../../runtime/thread-options.js';
import { prepareLockFile, withErrnoName } from './lmdb.js';
import type { Records } from './store-format.js';
import type { Reading } from './store-reader.js';

const READER = fileURLToPath(new URL('./store-reader.js', import.meta.url));
const DEADLINE_MS = 15_000;
/** Far over the largest log and snapshot together. */
const MAX_BYTES = 256 * 1024 * 1024;
/** How a bad page ends a process. Any other signal came from outside, and says nothing about the store. */
const CRASHES = ['SIGSEGV', 'SIGBUS', 'SIGABRT', 'SIGFPE', 'SIGILL', 'SIGTRAP'];
/** These speak of the machine. LMDB gives other system errors for a garbled header. */
const SHORTAGES = ['EACCES', 'EPERM', 'EROFS', 'EMFILE', 'ENFILE', 'ENOSPC', 'EDQUOT', 'ENOLCK', 'EIO'];

/** Reads a store in another process. Throws a `ForgeError` if it cannot look, and a plain one that says what is damaged. */
export function readRecords(path: string): Records {
  const { status, signal, stdout, stderr } = runReader(path);
  const hasLoaded = stdout.startsWith('\n');
  if (hasLoaded && signal && CRASHES.includes(signal)) throw new Error('it is cut short or garbled');
  if (status !== 0) {
    const cause = signal ?? /^\w*Error.*/m.exec(stderr)?.[0] ?? `exit code ${status}`;
    const remedy = `See that "${process.execPath} ${READER}" can run, and start the node again.`;
    throw new ForgeError('STORAGE_FAILED', `The program that reads ${path} failed (${cause}). ${remedy}`);
  }
  const reading = JSON.parse(stdout) as Reading;
  if ('records' in reading) return reading.records;
  const error = withErrnoName(Object.assign(new Error(reading.problem), { code: reading.errno }));
  throw SHORTAGES.includes(error.code ?? '') ? storageError('read', path, error) : error;
}

function runReader(path: string): { status: number | null; signal: string | null; stdout: string; stderr: string } {
  try {
    accessSync(path, constants.R_OK | constants.W_OK);
    prepareLockFile(path);
    const result = spawnSync(process.execPath, [...THREAD_OPTIONS.execArgv, READER, path], {
      env: THREAD_OPTIONS.env,
      encoding: 'utf8',
      timeout: DEADLINE_MS,
      maxBuffer: MAX_BYTES,
    });
    if (result.error) throw result.error;
    return result;
  } catch (error) {
    throw storageError('read', path, error);
  }
}
