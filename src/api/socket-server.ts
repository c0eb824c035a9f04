import { rm } from 'node:fs/promises';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { type ErrorCode, type Failure, ForgeError, failureOf, messageOf, outcomeOf } from '../protocol/core/errors.js';
import type { Operation } from '../protocol/core/operations.js';
import { printable } from '../protocol/core/text.js';
import { shareSocket } from '../storage/socket-group.js';
import { storageError } from '../storage/storage-error.js';
import { controlSocketOf, identityOf, listenAt } from '../storage/unix-sockets.js';
import { BoundedServer } from './bounded-server.js';
import { API_PATH, MAX_CALL_BYTES } from './client.js';
import { streamEvents } from './event-stream.js';
import { checkedInput, isPublic, OPERATIONS, type OperationName } from './operations.js';
import type { NodeService } from './service.js';

/** A body of 1 MiB, in base64 or with its JSON spaced out. */
const MAX_MESSAGE_BYTES = 4 * 1024 * 1024;

/** Any other is 503: the same call may succeed later. */
export const STATUSES: Record<number, readonly ErrorCode[]> = {
  400: ['INVALID_ARGUMENT', 'CONFIG_INVALID'],
  404: ['NOT_FOUND', 'UNKNOWN_MEMBER', 'NO_HANDLER'],
  409: ['LEASE_HELD', 'LEASE_LOST', 'MEMBER_NOT_DEAD', 'STILL_IN_USE', 'VOTER_CHANGE_REFUSED'],
  422: ['LIMIT_EXCEEDED'],
  500: ['INTERNAL'],
  501: ['NOT_SUPPORTED', 'QUORUM_OFF'],
  502: ['HANDLER_FAILED'],
  504: ['TIMEOUT', 'OUTCOME_UNKNOWN'],
};

const statusOf = ({ code }: Failure): number =>
  Number(Object.entries(STATUSES).find(([, codes]) => codes.includes(code))?.[0] ?? 503);

/** HTTP on a unix socket, as openapi.json describes it. */
export async function openControl(
  node: NodeService,
  dataDir: string,
  group?: string | number,
): Promise<() => Promise<void>> {
  const path = controlSocketOf(dataDir);
  const closers = new Set<() => void>();
  const bounds: BoundedServer = new BoundedServer(async (request, response) => {
    const outcome = await outcomeOf(async () => JSON.stringify((await serve(node, bounds, request, response)) ?? null));
    if (response.headersSent) return;
    const [status, json] =
      'failure' in outcome ? [statusOf(outcome.failure), JSON.stringify(outcome.failure)] : [200, outcome.value];
    response.writeHead(status, { 'content-type': 'application/json' }).end(asLine(printable(json)));
  });
  let socketId = '';
  bounds.server.on('upgrade', async (request: IncomingMessage, socket, head) => {
    socket.on('error', () => undefined).unshift(head);
    try {
      const { name, query } = targetOf(request);
      if (name !== 'session') throw new ForgeError('NOT_SUPPORTED', 'This path cannot be upgraded. Use HTTP/1.1.');
      const { serveSession } = await import('./session/server.js');
      if (!bounds.server.listening || socket.destroyed) socket.destroy();
      else await serveSession({ node, bounds, socketId, closers }, request, query);
    } catch (error) {
      const failure = failureOf(error);
      bounds.refuse(request.socket, statusOf(failure), failure);
    }
  });
  const close = async (): Promise<void> => {
    bounds.close();
    for (const cutOff of closers) cutOff();
    await rm(path, { force: true }).catch(() => undefined);
  };
  try {
    // This process holds the directory, so a socket that is there was left by a crash.
    await rm(path, { force: true });
    await listenAt(bounds.server, path);
    socketId = identityOf(path);
    if (group !== undefined) await shareSocket(dataDir, group);
  } catch (error) {
    await close();
    throw error instanceof ForgeError ? error : storageError('listen at', path, error);
  }
  return close;
}

const asLine = (json: string): string => `${json}\n`;

function targetOf({ url = '' }: IncomingMessage): { name: string; query: object } {
  const [path = '', query] = url.split('?', 2);
  const name = path.startsWith(API_PATH) ? path.slice(API_PATH.length) : '';
  return { name, query: Object.fromEntries(new URLSearchParams(query)) };
}

async function serve(
  node: NodeService,
  bounds: BoundedServer,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<unknown> {
  const { name, query } = targetOf(request);
  if (name === 'events' && request.method === 'GET') {
    // A quiet cluster has no events for days.
    const stream = (): ServerResponse => response.setTimeout(0).setHeader('content-type', 'application/x-ndjson');
    return bounds.admit(request, name, () => streamEvents(node, stream(), asLine, node.mirror.snapshot));
  }
  if (!isPublic(name))
    throw new ForgeError(
      'NOT_FOUND',
      `This node has no such path. Its own begin with ${API_PATH}, and openapi.json lists them.`,
    );
  const { isReading, mayWait, maxConcurrent }: Operation = OPERATIONS[name];
  if (request.method !== 'POST' && !(request.method === 'GET' && isReading))
    throw new ForgeError('INVALID_ARGUMENT', `Call ${API_PATH}${name} with ${isReading ? 'GET' : 'POST'}.`);
  if (request.method === 'POST' && Object.keys(query).length > 0)
    throw new ForgeError('INVALID_ARGUMENT', 'A POST takes no query. Send its arguments as JSON in the body.');
  const input = checkedInput(name, request.method === 'GET' ? query : await inputOf(request, name));
  const hungUp = mayWait && new AbortController();
  if (hungUp) response.setTimeout(0).once('close', () => hungUp.abort());
  // Each operation has its own limit, so new claims never take the place of a renewal or a release.
  return bounds.admit(request, name, () => node.call(name, input as never, hungUp?.signal), maxConcurrent);
}

async function inputOf(request: IncomingMessage, name: OperationName): Promise<unknown> {
  const maxBytes = name === 'request' || name === 'broadcast' ? MAX_MESSAGE_BYTES : MAX_CALL_BYTES;
  const chunks: Buffer[] = [];
  let bytes = 0;
  // It is read to its end, or a client that is still sending would never see the refusal.
  for await (const chunk of request) {
    bytes += chunk.length;
    if (bytes <= maxBytes) chunks.push(chunk);
  }
  if (bytes > maxBytes)
    throw new ForgeError('LIMIT_EXCEEDED', `This call may take ${maxBytes} bytes at most. Shorten it.`);
  try {
    return JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(Buffer.concat(chunks)).trim() || '{}');
  } catch (error) {
    throw new ForgeError('INVALID_ARGUMENT', `The body is not JSON in UTF-8 (${messageOf(error)}). Send one object.`);
  }
}
