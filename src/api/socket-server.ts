import { rm } from 'node:fs/promises';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { json } from 'node:stream/consumers';
import type { ForgeNode } from '../node/handle.js';
import { ForgeError, outcomeOf } from '../protocol/core/errors.js';
import type { LeaseCall } from '../protocol/quorum/messages.js';
import { storageError } from '../storage/storage-error.js';
import { controlSocketOf, listenAt } from '../storage/unix-sockets.js';
import { BoundedServer } from './bounded-server.js';
import { streamEvents } from './event-stream.js';
import { type Calls, NODE_CALLS, QUORUM_CALLS } from './operations.js';

const MAX_BODY_BYTES = 128 * 1024;
/** Each of these sets many members to work. */
const LIMITS = { doctor: 16, keys: 16 };
const LEASE_CALLS: readonly LeaseCall['type'][] = ['acquire', 'renew', 'release'];

/** HTTP on a unix socket, for forge-cli. `POST /<method>` takes the arguments as a JSON array, and `GET /events` streams. */
export async function openControl(node: ForgeNode, dataDir: string): Promise<() => Promise<void>> {
  const path = controlSocketOf(dataDir);
  const bounds: BoundedServer = new BoundedServer({
    serve: (request, response) => serve(node, bounds, request, response),
    bodyOf: (failure) => ({ failure }),
    limits: LIMITS,
  });
  try {
    // This process holds the directory, so a socket that is there was left by a crash.
    await rm(path, { force: true });
    await listenAt(bounds.server, path);
  } catch (error) {
    throw storageError('listen at', path, error);
  }
  return async () => {
    bounds.close();
    await rm(path, { force: true }).catch(() => undefined);
  };
}

async function serve(
  node: ForgeNode,
  bounds: BoundedServer,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const isStream = request.method === 'GET' && request.url === '/events';
  const outcome = await outcomeOf(() =>
    isStream ? bounds.admit(request, 'events', () => stream(node, response)) : call(node, bounds, request),
  );
  if (response.headersSent) return;
  response.writeHead('failure' in outcome ? 400 : 200, { 'content-type': 'application/json' });
  response.end(JSON.stringify(outcome));
}

function stream(node: ForgeNode, response: ServerResponse): Promise<void> {
  // A quiet cluster has no events for days.
  response.setTimeout(0).setHeader('content-type', 'application/x-ndjson');
  return streamEvents(node, response, (json) => `${json}\n`);
}

async function call(node: ForgeNode, bounds: BoundedServer, request: IncomingMessage): Promise<unknown> {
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
  return bounds.admit(request, kindOf(name, args), async () => Reflect.apply(target[name], target, args));
}

/** Claims that wait for a lease must never take the place of a renewal, or of the release that they wait for. */
function kindOf(name: keyof Calls, [first]: unknown[]): string {
  const type = name === 'leaseCall' && LEASE_CALLS.find((known) => known === (first as { type?: unknown })?.type);
  return type ? `lease ${type}` : name;
}
