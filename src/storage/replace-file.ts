import { open, rename, rm, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';

/**
 * Replaces a file whole and durably, or not at all. It is for one writer at a time. write-file-atomic will not
 * do: it takes a short write on a full disk for success, and installs signal handlers in the host.
 */
export async function replaceFile(path: string, content: string): Promise<void> {
  const draft = `${path}.new`;
  try {
    await writeFile(draft, content, { mode: 0o600, flush: true });
    await rename(draft, path);
  } catch (error) {
    await rm(draft, { force: true }).catch(() => undefined);
    throw error;
  }
  // The rename is durable only once its directory is.
  const directory = await open(dirname(path));
  await directory.sync().finally(() => directory.close());
}
