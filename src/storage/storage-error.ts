import { ForgeError, messageOf } from '../protocol/errors.js';

export function storageError(action: string, path: string, cause: unknown): ForgeError {
  const mend = 'Check its owner, its permissions and the free space, or set "dataDir" elsewhere.';
  return new ForgeError('STORAGE_FAILED', `Cannot ${action} ${path} (${messageOf(cause)}). ${mend}`, { cause });
}
