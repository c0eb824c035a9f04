import { createHash, randomBytes } from 'node:crypto';
import { chmod, readdir, readFile, rm, stat } from 'node:fs/promises';
import { createServer } from 'node:net';
import { basename, dirname, join } from 'node:path';
import { ForgeError } from '../protocol/core/errors.js';
import { makePrivateFolder } from './private-folder.js';
import { storageError } from './storage-error.js';
import { connectTo, listenAt, requireUnixSockets, socketDirOf } from './unix-sockets.js';

export interface DataDirClaim {
  /** Names this process's claims on leases, if the next process here will be able to prove that they have ended. */
  readonly session: string | undefined;
  /** That of the last process here, if it is proved to have died. */
  readonly deadSession: string | undefined;
  release(): Promise<void>;
}

/**
 * Takes a data directory for this process. A claim is a listening socket: the kernel ends it with a killed process and
 * keeps it for a paused one, which no lock file with a timeout can do. Each process listens first and looks for others
 * second, so two that race can never both win.
 *
 * A socket that refuses proves that its process is dead, but only under the kernel that it listened in, and only if it
 * is no copy. So its name holds a hash of the kernel's boot and of this very directory.
 */
export async function claimDataDir(dataDir: string, isShared = false): Promise<DataDirClaim> {
  requireUnixSockets();
  const socketDir = socketDirOf(dataDir);
  let ownName = '';
  let deadSession: string | undefined;
  const server = createServer((socket) => socket.destroy());
  const release = async (): Promise<void> => {
    server.close();
    if (ownName) await rm(join(socketDir, ownName), { force: true }).catch(() => undefined);
  };
  try {
    if (isShared) makePrivateFolder(dirname(dataDir), 0o711);
    makePrivateFolder(socketDir);
    await chmod(socketDir, 0o700);
    const place = await placeOf(socketDir);
    const session = `${place ?? ''}${randomBytes(6).toString('hex')}`;
    ownName = `${session}.claim`;
    await listenAt(server, join(socketDir, ownName));
    for (const name of await readdir(socketDir)) {
      if (!name.endsWith('.claim') || name === ownName) continue;
      const answer = await probe(join(socketDir, name));
      if (answer === 'held') {
        throw new ForgeError(
          'DATA_DIR_IN_USE',
          `Another node is running in ${dataDir}. Stop it, or give this one its own "dataDir".`,
        );
      }
      if (answer === 'refused' && place && name.startsWith(place)) deadSession = basename(name, '.claim');
      await rm(join(socketDir, name), { force: true });
    }
    return { session: place && session, deadSession, release };
  } catch (error) {
    await release();
    throw error instanceof ForgeError ? error : storageError('use', dataDir, error);
  }
}

function probe(path: string): Promise<'held' | 'refused' | 'gone'> {
  return connectTo(path).then(
    (socket) => socket.destroy() && 'held',
    ({ code }: NodeJS.ErrnoException) =>
      code === 'ECONNREFUSED' ? 'refused' : code === 'ENOENT' || code === 'ENOTSOCK' ? 'gone' : 'held',
  );
}

/** Nothing where the kernel does not name its boot, as off Linux. */
async function placeOf(dir: string): Promise<string | undefined> {
  const { dev, ino } = await stat(dir, { bigint: true });
  const boot = await readFile('/proc/sys/kernel/random/boot_id', 'latin1').catch(() => undefined);
  return boot && createHash('sha256').update(`${boot} ${dev} ${ino}`).digest('hex').slice(0, 10);
}
