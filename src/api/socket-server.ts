import { rm } from 'node:fs/promises';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { json } from 'node:stream/consumers';
import { ForgeError, outcomeOf, unwrap } from '../protocol/core/errors.js';
import type { Operation } from '../protocol/core/operations.js';
import type { LeaseCall, Verdicts } from '../protocol/leases/operations.js';
import type { RunnerNotice } from '../protocol/work/io.js';
import { storageError } from '../storage/storage-error.js';
import { controlSocketOf, listenAt } from '../storage/unix-sockets.js';
import { BoundedServer } from './bounded-server.js';
import { streamEvents, streamTo } from './event-stream.js';
import { type Caller, checking, isPublic, OPERATIONS } from './operations.js';
import type { NodeService } from './service.js';

const MAX_BODY_BYTES = 128 * 1024;

const asLine = (json: string): string => `${json}\n`;

const STREAMS = {
  events: (node: NodeService, response: ServerResponse) => streamEvents(node, response, asLine),
  /** For a `lease run` that waits, or may be asked to yield. It begins by having it ask, as it may have missed a notice. */
  waiting: (node: NodeService, response: ServerResponse) =>
    streamTo<RunnerNotice>(response, asLine, (write) => {
      write(node.work.self);
      write({ type: 'askAgain' });
      node.work.noticeReaders.add(write);
      return () => node.work.noticeReaders.delete(write);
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
  return bounds.admit(request, name, () => checking(observed(node))(name, input as never), maxConcurrent);
}

/** Shows the node what other processes hold through it. */
function observed(node: NodeService): Caller {
  return async (type, ...input) => {
    if (type !== 'acquire' && type !== 'renew' && type !== 'release') return node.call(type, ...input);
    const outcome = await outcomeOf(() => node.call(type, ...input));
    const answer = 'value' in outcome ? (outcome.value as Verdicts) : undefined;
    if (!node.stopReason) node.work.remoteLeases.observe({ type, ...input[0] } as LeaseCall, answer);
    return unwrap(outcome);
  };
}
