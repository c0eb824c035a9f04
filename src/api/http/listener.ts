import { once } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { listenError } from '../../actors/network/listen-error.js';
import type { Config } from '../../config/config.js';
import { type Address, formatAddress, isLoopback, parseAddress } from '../../protocol/core/address.js';
import { type ErrorCode, failureOf } from '../../protocol/core/errors.js';
import { BoundedServer } from '../bounded-server.js';
import { streamEvents } from '../event-stream.js';
import type { NodeService } from '../service.js';
import type { Observer } from './observer.js';
import { jsonPage, type Page, pagesOf } from './pages.js';
import { targetsOf } from './targets.js';

/** Each may have 4 MiB unread, and anyone who reaches the port can be one. */
const MAX_EVENT_READERS = 16;
const KEEP_ALIVE_MS = 10_000;
const SAMPLE_EVERY_MS = 500;

const HEADERS = new Map([
  [
    'content-security-policy',
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
  ],
  ['cross-origin-resource-policy', 'same-origin'],
  ['x-content-type-options', 'nosniff'],
  ['referrer-policy', 'no-referrer'],
  ['cache-control', 'no-store'],
  ['allow', 'GET, HEAD'],
]);

const STATUS_OF: Partial<Record<ErrorCode, number>> = { INVALID_ARGUMENT: 400, QUORUM_OFF: 404, INTERNAL: 500 };

type Listening = { addr: string; close(): void };

/** The read-only listener: probes, metrics, JSON, events and the dashboard. */
export async function openListener(
  node: NodeService,
  at: Address,
  config: Config,
  observer: Observer,
): Promise<Listening> {
  const pages = await pagesOf(node, config, observer);
  const bounds: BoundedServer = new BoundedServer(async (request, response) => {
    response.setHeaders(HEADERS);
    const page = refusalOf(request) ?? (await answer(request, response).catch(failurePage));
    if (page)
      response.writeHead(page.status, { 'content-type': page.type, 'content-length': page.body.length }).end(page.body);
  });

  /** A web page could point its own name at loopback, and read all this through the operator's browser. */
  const isOwnName = (name: string): boolean => !isLoopback(host) || isLoopback(name) || name === at.host.toLowerCase();

  function refusalOf({ method, headers }: IncomingMessage): Page | undefined {
    // HTTP/1.0 health checks name no host. A browser always does.
    if (headers.host !== undefined && !isOwnName(parseAddress(headers.host.toLowerCase(), 0)?.host ?? ''))
      return errorPage(403, 'INVALID_ARGUMENT', 'This listener is on loopback. Call it localhost, or by its address.');
    if (method === 'GET' || method === 'HEAD') return undefined;
    return errorPage(405, 'NOT_SUPPORTED', 'This listener is read-only. Make changes with forge-cli.');
  }

  /** The page to send, or nothing once a stream of events has ended. */
  async function answer(request: IncomingMessage, response: ServerResponse): Promise<Page | undefined> {
    const path = request.url?.split('?')[0] ?? '';
    if (path === '/events')
      return bounds.admit(request, path, () => stream(node, request, response), MAX_EVENT_READERS);
    // Its view can still be read while it stops, but it must not pass for ready.
    if (path === '/readyz' && node.stopReason) return errorPage(503, 'STOPPED', 'This node is stopping.');
    const query = (): URLSearchParams => new URLSearchParams(request.url?.slice(path.length));
    const targets = async (): Promise<Page> => jsonPage(targetsOf(await observer.members(), query(), port));
    const read = path === '/targets' ? targets : pages.get(path);
    if (read) return bounds.admit(request, path, read);
    const paths = '/, /healthz, /readyz, /metrics, /targets, /members, /quorum, /roster, /leases or /events';
    return errorPage(404, 'INVALID_ARGUMENT', `There is no such page. Ask for ${paths}.`);
  }

  // Exclusive, or the workers of a node:cluster would share the port, and answer for each other's nodes.
  await once(bounds.server.listen({ ...at, exclusive: true }), 'listening').catch((error) => {
    throw listenError(error, 'http', formatAddress(at));
  });
  const { address: host, port } = bounds.server.address() as AddressInfo;
  const sampler = setInterval(() => void observer.sample(), SAMPLE_EVERY_MS).unref();
  bounds.server.once('close', () => clearInterval(sampler));
  return { addr: formatAddress({ host, port }), close: () => bounds.close() };
}

async function stream(node: NodeService, request: IncomingMessage, response: ServerResponse): Promise<undefined> {
  response.setHeader('content-type', 'text/event-stream');
  if (request.method === 'HEAD') return void response.end();
  const keepAlive = setInterval(() => response.writableEnded || response.write(':\n\n'), KEEP_ALIVE_MS).unref();
  await streamEvents(node, response, (json) => `data: ${json}\n\n`);
  clearInterval(keepAlive);
}

function failurePage(error: unknown): Page {
  const { code, message } = failureOf(error);
  return errorPage(STATUS_OF[code] ?? 503, code, message);
}

function errorPage(status: number, code: ErrorCode, message: string): Page {
  return jsonPage({ code, message }, status);
}
