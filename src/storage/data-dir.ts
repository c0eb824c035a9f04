import { randomBytes } from 'node:crypto';
import { chmod, readdir, rm } from 'node:fs/promises';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { ForgeError } from '../protocol/core/errors.js';
import { makePrivateFolder } from './private-folder.js';
import { storageError } from './storage-error.js';
import { connectTo, listenAt, socketDirOf } from './unix-sockets.js';

/**
 * Takes a data directory for this process, and returns how to give it back. A claim is a listening socket: the
 * kernel ends it with a killed process and keeps it for a paused one, which no lock file with a timeout can do.
 * Each process listens first and looks for others second, so two that race can never both win.
 */
export async function claimDataDir(dataDir: string): Promise<() => Promise<void>> {
  const socketDir = socketDirOf(dataDir);
  const ownName = `${randomBytes(4).toString('hex')}.claim`;
  const server = createServer((socket) => socket.destroy());
  const release = async (): Promise<void> => {
    server.close();
    await rm(join(socketDir, ownName), { force: true }).catch(() => undefined);
  };
  try {
    makePrivateFolder(socketDir);
    await chmod(socketDir, 0o700);
    await listenAt(server, join(socketDir, ownName));
    for (const name of await readdir(socketDir)) {
      if (!name.endsWith('.claim') || name === ownName) continue;
      if (await isHeld(join(socketDir, name))) {
        throw new ForgeError(
          'DATA_DIR_IN_USE',
          `Another node is running in ${dataDir}. Stop it, or give this one its own "dataDir".`,
        );
      }
      await rm(join(socketDir, name), { force: true });
    }
    return release;
  } catch (error) {
    await release();
    throw error instanceof ForgeError ? error : storageError('use', dataDir, error);
  }
}

function isHeld(path: string): Promise<boolean> {
  return connectTo(path).then(
    (socket) => Boolean(socket.destroy()),
    ({ code }: NodeJS.ErrnoException) => code !== 'ECONNREFUSED' && code !== 'ENOENT' && code !== 'ENOTSOCK',
  );
}
