import { statfsSync } from 'node:fs';
import { dirname } from 'node:path';
import { ForgeError, messageOf } from '../protocol/core/errors.js';

const FULL = 'The disk is full: make room on it, or set "dataDir" elsewhere.';
const OUT_OF_DESCRIPTORS = 'No file descriptor is left: raise the limit, or close some.';
const REMEDIES: Record<string, string> = {
  ENOSPC: FULL,
  EDQUOT: 'The disk quota is used up: raise it, or set "dataDir" elsewhere.',
  EFBIG: 'The file is at this process’s size limit: raise "ulimit -f".',
  EIO: 'The disk has failed: look at the kernel’s log.',
  EMFILE: OUT_OF_DESCRIPTORS,
  ENFILE: OUT_OF_DESCRIPTORS,
  ERR_ACCESS_DENIED: 'Node’s permission model forbids that. Run without --permission, or without a "dataDir".',
};

export function storageError(action: string, path: string, cause: unknown): ForgeError {
  const { code = '' } = cause as NodeJS.ErrnoException;
  // LMDB reports a short write as an I/O error.
  const known = code === 'EIO' && isFull(dirname(path)) ? FULL : REMEDIES[code];
  const remedy = known ?? 'Check its owner, its permissions and the free space, or set "dataDir" elsewhere.';
  return new ForgeError('STORAGE_FAILED', `Cannot ${action} ${path} (${messageOf(cause)}). ${remedy}`, { cause });
}

function isFull(directory: string): boolean {
  try {
    return statfsSync(directory).bavail === 0;
  } catch {
    return false;
  }
}

export function otherFormatError(what: string, found: unknown, known: number): ForgeError {
  return new ForgeError(
    'STATE_DAMAGED',
    `${what} has format ${found}, and this version reads up to ${known}. Run the forge-cluster that wrote it. If none did, it is damaged.`,
  );
}
