import { statSync } from 'node:fs';
import { getSystemErrorName } from 'node:util';
import { ForgeError, messageOf } from '../../../protocol/core/errors.js';
import { writePrivateSync } from '../../../storage/replace-file.js';

/** More than LMDB's lock file takes. */
const LOCK_BYTES = 16 * 1024;

/** LMDB would leave its lock file sparse and map it, which on a full disk ends the process. */
export function prepareLockFile(path: string): void {
  const lockPath = `${path}-lock`;
  if ((statSync(lockPath, { throwIfNoEntry: false })?.size ?? 0) < LOCK_BYTES)
    writePrivateSync(lockPath, new Uint8Array(LOCK_BYTES));
}

/** LMDB gives a system error by its number, and its own errors as negative ones. */
export function withErrnoName(error: unknown): NodeJS.ErrnoException {
  const { code } = error as { code?: unknown };
  const name = typeof code === 'number' && code > 0 ? getSystemErrorName(-code) : code;
  return Object.assign(error as Error, { code: name as string });
}

export function lmdbMissing(error: unknown): ForgeError {
  return new ForgeError(
    'CONFIG_INVALID',
    `"quorum.voters" needs the optional package lmdb (${messageOf(error).split('\n')[0]}). Install with optional dependencies.`,
  );
}
