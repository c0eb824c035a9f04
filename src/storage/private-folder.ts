import { mkdirSync } from 'node:fs';
import { dirname } from 'node:path';

/** Makes it and any missing parents. Node's `recursive` option calls a read-only file system missing. */
export function makePrivateFolder(path: string, mode = 0o700): void {
  const make = (): void => unlessThere(() => mkdirSync(path, mode));
  try {
    make();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ENOENT' || dirname(path) === path) throw error;
    makePrivateFolder(dirname(path), mode);
    make();
  }
}

/** For what another process may have made first. */
export function unlessThere(make: () => void): void {
  try {
    make();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
  }
}
