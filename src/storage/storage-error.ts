import { ForgeError, messageOf } from '../protocol/errors.js';

export function storageError(action: string, path: string, cause: unknown): ForgeError {
  const mend = 'Check its owner, its permissions and the free space, or set "dataDir" elsewhere.';
  return new ForgeError('STORAGE_FAILED', `Cannot ${action} ${path} (${messageOf(cause)}). ${mend}`, { cause });
}

export function otherFormatError(what: string, found: unknown, known: number): ForgeError {
  return new ForgeError(
    'STATE_DAMAGED',
    `${what} has format ${found}, and this version reads ${known}. Run the forge-cluster that wrote it.`,
  );
}
