import { rm } from 'node:fs/promises';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { json } from 'node:stream/consumers';
import type { ForgeNode } from '../node.js';
import { ForgeError, outcomeOf } from '../protocol/errors.js';
import { storageError } from '../storage/storage-error.js';
import { controlSocketOf, listenAt } from '../storage/unix-sockets.js';
import { type Calls, NODE_CALLS, QUORUM_CALLS } from './calls.js';
import { streamEvents } from './event-stream.js';
import { boundedServer, closeServer } from './http-server.js';

const MAX_BODY_BYTES = 128 * 1024;

/** HTTP on a unix socket, for forge-cli. `POST /<method>` takes the arguments as a JSON array, and `GET /events` streams. */
export async function openControl(node: ForgeNode, dataDir: string): Promise<() => Promise<void>> {
  const path = controlSocketOf(dataDir);
  const server = boundedServer((request, response) => void serve(node, request, response));
  try {
    // This process holds the directory, so a socket that is there was left by a crash.
    await rm(path, { force: true });
    await listenAt(server, path);
  } catch (error) {
    throw storageError('listen at', path, error);
  }
  return async () => {
    closeServer(server);
    await rm(path, { force: true }).catch(() => undefined);
  };
}

async function serve(node: ForgeNode, request: IncomingMessage, response: ServerResponse): Promise<void> {
  if (request.method === 'GET' && request.url === '/events') {
    streamEvents(
      node,
      response.setHeader('content-type', 'application/x-ndjson'),
      (event) => `${JSON.stringify(event)}\n`,
    );
    return;
  }
  const outcome = await outcomeOf(() => call(node, request));
  response.writeHead('failure' in outcome ? 400 : 200, { 'content-type': 'application/json', connection: 'close' });
  response.end(JSON.stringify(outcome));
}

async function call(node: ForgeNode, request: IncomingMessage): Promise<unknown> {
  const name = [...NODE_CALLS, ...QUORUM_CALLS].find((known) => request.url === `/${known}`);
  if (!name || request.method !== 'POST') {
    throw new ForgeError('INVALID_ARGUMENT', 'This node has no such command. Use the forge-cli that came with it.');
  }
  if (!(Number(request.headers['content-length']) <= MAX_BODY_BYTES)) {
    throw new ForgeError(
      'LIMIT_EXCEEDED',
      `A command must state its length, which may be ${MAX_BODY_BYTES} bytes at most. Shorten it.`,
    );
  }
  const args = await json(request).catch(() => undefined);
  if (!Array.isArray(args) || args.length > 8)
    throw new ForgeError('INVALID_ARGUMENT', 'Send the arguments as a JSON array.');
  const target = (name in node ? node : node.quorum) as unknown as Calls;
  return Reflect.apply(target[name], target, args);
}
