import { closeSync, fsync, fsyncSync, openSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { rename, rm, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { promisify } from 'node:util';

const PRIVATE_AND_FLUSHED = { mode: 0o600, flush: true };

/**
 * Replaces a file whole and durably, or not at all. It is for one writer at a time. write-file-atomic will not
 * do: it takes a short write on a full disk for success, and installs signal handlers in the host.
 */
export async function replaceFile(path: string, content: string): Promise<void> {
  const draft = `${path}.new`;
  try {
    await writeFile(draft, content, PRIVATE_AND_FLUSHED);
    await rename(draft, path);
  } catch (error) {
    await rm(draft, { force: true }).catch(() => undefined);
    throw error;
  }
  // The rename is durable only once its directory is. Not through a FileHandle: Yarn PnP's has no `sync`.
  const directory = openSync(dirname(path), 'r');
  await promisify(fsync)(directory).finally(() => closeSync(directory));
}

/** The same, for a write that must not queue on libuv's pool behind the host's work. `fill` writes the draft. */
export function replaceFileSync(path: string, fill: (draft: string) => void): void {
  const draft = `${path}.new`;
  try {
    rmSync(draft, { force: true });
    fill(draft);
    renameSync(draft, path);
  } finally {
    rmSync(draft, { force: true });
  }
  const directory = openSync(dirname(path), 'r');
  try {
    fsyncSync(directory);
  } finally {
    closeSync(directory);
  }
}

export function writePrivateSync(path: string, content: string | Uint8Array): void {
  writeFileSync(path, content, PRIVATE_AND_FLUSHED);
}
