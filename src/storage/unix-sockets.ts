import { once } from 'node:events';
import { statSync } from 'node:fs';
import { mkdtemp, rm, symlink } from 'node:fs/promises';
import { connect, type Server, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { ForgeError } from '../protocol/core/errors.js';

/** The shortest limit among Unix systems. Node cuts a longer path without a word. */
const MAX_PATH_BYTES = 103;
/** Past its backlog, a unix socket fails a connection at once, where TCP would try again. The kernel may grant less. */
const BACKLOG = 4096;

/** On Windows, Node takes a socket's path for a named pipe's, and fails as if permission were denied. */
export function requireUnixSockets(): void {
  if (process.platform !== 'win32') return;
  throw new ForgeError(
    'NOT_SUPPORTED',
    'The daemon, its clients and "dataDir" need Unix sockets, which Node lacks on Windows. Use WSL 2 or a Linux container, or call startNode with no "dataDir".',
  );
}

/** Closed to all but its user and `socketGroup`: whoever can open a socket in it controls the node. */
export function socketDirOf(dataDir: string): string {
  return join(dataDir, 'sockets');
}

export function controlSocketOf(dataDir: string): string {
  return join(socketDirOf(dataDir), 'control.sock');
}

/** The same for a listener and a client only if no proxy stands between them. Empty if there is no such socket. */
export function identityOf(path: string): string {
  try {
    const { dev, ino, mtimeNs } = statSync(path, { bigint: true });
    return `${dev}-${ino}-${mtimeNs}`;
  } catch {
    return '';
  }
}

/** Exclusive, or under node:cluster the primary would own the socket, and close it when this worker disconnects. */
export function listenAt(server: Server, path: string): Promise<unknown> {
  return withShortPath(path, (shortPath) =>
    once(server.listen({ path: shortPath, backlog: BACKLOG, exclusive: true }), 'listening'),
  );
}

export function connectTo(path: string): Promise<Socket> {
  return withShortPath(path, async (shortPath) => {
    const socket = connect(shortPath);
    await once(socket, 'connect');
    return socket;
  });
}

/** Reaches a deep socket through a private link that lasts only for the call, so the socket itself stays in place. */
async function withShortPath<Result>(path: string, use: (shortPath: string) => Promise<Result>): Promise<Result> {
  if (Buffer.byteLength(path) <= MAX_PATH_BYTES) return use(path);
  const scratch = await mkdtemp(join(tmpdir().length < 60 ? tmpdir() : '/tmp', 'forge-'));
  try {
    await symlink(dirname(path), join(scratch, 'd'));
    return await use(join(scratch, 'd', basename(path)));
  } finally {
    await rm(scratch, { recursive: true });
  }
}
