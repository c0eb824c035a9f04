import { rm } from 'node:fs/promises';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { json } from 'node:stream/consumers';
import { ForgeError, outcomeOf } from '../protocol/core/errors.js';
import type { Operation } from '../protocol/core/operations.js';
import type { LeaseNotice } from '../protocol/leases/operations.js';
import { storageError } from '../storage/storage-error.js';
import { controlSocketOf, listenAt } from '../storage/unix-sockets.js';
import { BoundedServer } from './bounded-server.js';
import { streamEvents, streamTo } from './event-stream.js';
import { checking, isPublic, OPERATIONS } from './operations.js';
import type { NodeService } from './service.js';

const MAX_BODY_BYTES = 128 * 1024;

const asLine = (json: string): string => `${json}\n`;

const STREAMS = {
  events: (node: NodeService, response: ServerResponse) => streamEvents(node, response, asLine),
  /** For a `lease run` that waits. It begins by having it ask, as it may have missed a notice. */
  waiting: (node: NodeService, response: ServerResponse) =>
    streamTo<LeaseNotice>(response, asLine, (write) => {
      write({ type: 'askAgain' });
      node.noticeReaders.add(write);
      return () => node.noticeReaders.delete(write);
    }),
};

/** HTTP on a unix socket, for forge-cli. `POST /<operation>` takes its input as JSON, and `GET` streams. */
export async function openControl(node: NodeService, dataDir: string): Promise<() => Promise<void>> {
  const path = controlSocketOf(dataDir);
  const bounds: BoundedServer = new BoundedServer({
    async serve(request, response) {
      const name = request.url?.slice(1) ?? '';
      const stream = request.method === 'GET' && Object.hasOwn(STREAMS, name) && STREAMS[name as keyof typeof STREAMS];
      const outcome = await outcomeOf(() =>
        stream ? bounds.admit(request, name, () => stream(node, openStream(response))) : call(node, bounds, request),
      );
      if (response.headersSent) return;
      response.writeHead('failure' in outcome ? 400 : 200, { 'content-type': 'application/json' });
      response.end(JSON.stringify(outcome));
    },
    bodyOf: (failure) => ({ failure }),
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

function openStream(response: ServerResponse): ServerResponse {
  // A quiet cluster has no events for days.
  return response.setTimeout(0).setHeader('content-type', 'application/x-ndjson');
}

async function call(node: NodeService, bounds: BoundedServer, request: IncomingMessage): Promise<unknown> {
  const name = request.url?.slice(1) ?? '';
  if (!isPublic(name) || request.method !== 'POST') {
    throw new ForgeError('INVALID_ARGUMENT', 'This node has no such command. Use the forge-cli that came with it.');
  }
  if (!(Number(request.headers['content-length']) <= MAX_BODY_BYTES)) {
    throw new ForgeError(
      'LIMIT_EXCEEDED',
      `A command must state its length, which may be ${MAX_BODY_BYTES} bytes at most. Shorten it.`,
    );
  }
  const input = await json(request).catch(() => null);
  const { maxConcurrent }: Operation = OPERATIONS[name];
  // Each operation has its own limit, so new claims never take the place of a renewal or a release.
  return bounds.admit(request, name, () => checking(node.call)(name, input as never), maxConcurrent);
}
