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
import { Observer } from './observer.js';
import { jsonPage, type Page, pagesOf } from './pages.js';
import type { Reading } from './shared-reading.js';

/** Each may have 4 MiB unread, and anyone who reaches the port can be one. */
const MAX_EVENT_READERS = 16;
const KEEP_ALIVE_MS = 10_000;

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

const STATUS_OF: Partial<Record<ErrorCode, number>> = { QUORUM_OFF: 404, INTERNAL: 500 };

/** The read-only listener: probes, metrics, JSON, events and the dashboard. */
export async function openListener(
  node: NodeService,
  at: Address,
  config: Config,
): Promise<{ addr: string; close(): void }> {
  const observer = new Observer(node, config);
  try {
    const { addr, close } = await new Listener(node, await pagesOf(node, config, observer)).listen(at);
    return {
      addr,
      close() {
        observer.close();
        close();
      },
    };
  } catch (error) {
    observer.close();
    throw error;
  }
}

class Listener {
  readonly #bounds = new BoundedServer({
    serve: (request, response) => this.#serve(request, response),
    bodyOf: (failure) => failure,
  });
  #isOwnName: (host: string) => boolean = () => true;

  constructor(
    private readonly node: NodeService,
    private readonly pages: Map<string, Reading<Page>>,
  ) {}

  async listen(at: Address): Promise<{ addr: string; close(): void }> {
    const { server } = this.#bounds;
    // Exclusive, or the workers of a node:cluster would share the port, and answer for each other's nodes.
    await once(server.listen({ ...at, exclusive: true }), 'listening').catch((error) => {
      throw listenError(error, 'http', formatAddress(at));
    });
    const { address: host, port } = server.address() as AddressInfo;
    // A web page could otherwise point its own name at loopback, and read all this through the operator's browser.
    if (isLoopback(host)) this.#isOwnName = (name) => isLoopback(name) || name === at.host.toLowerCase();
    return { addr: formatAddress({ host, port }), close: () => this.#bounds.close() };
  }

  async #serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    response.setHeaders(HEADERS);
    const page = this.#refusalOf(request) ?? (await this.#answer(request, response).catch(failurePage));
    if (page) send(response, page);
  }

  #refusalOf({ method, headers }: IncomingMessage): Page | undefined {
    // HTTP/1.0 health checks name no host. A browser always does.
    if (headers.host !== undefined && !this.#isOwnName(parseAddress(headers.host.toLowerCase(), 0)?.host ?? '')) {
      return errorPage(403, 'INVALID_ARGUMENT', 'This listener is on loopback. Call it localhost, or by its address.');
    }
    if (method !== 'GET' && method !== 'HEAD') {
      return errorPage(405, 'NOT_SUPPORTED', 'This listener is read-only. Make changes with forge-cli.');
    }
    return undefined;
  }

  /** The page to send, or nothing once a stream of events has ended. */
  async #answer(request: IncomingMessage, response: ServerResponse): Promise<Page | undefined> {
    const path = request.url?.split('?')[0] ?? '';
    if (path === '/events')
      return this.#bounds.admit(request, path, () => this.#stream(request, response), MAX_EVENT_READERS);
    // Its view can still be read while it stops, but it must not pass for ready.
    if (path === '/readyz' && this.node.stopReason) return errorPage(503, 'STOPPED', 'This node is stopping.');
    const read = this.pages.get(path);
    if (read) return this.#bounds.admit(request, path, read);
    const paths = '/, /healthz, /readyz, /metrics, /members, /quorum, /roster, /leases or /events';
    return errorPage(404, 'INVALID_ARGUMENT', `There is no such page. Ask for ${paths}.`);
  }

  async #stream(request: IncomingMessage, response: ServerResponse): Promise<undefined> {
    response.setHeader('content-type', 'text/event-stream');
    if (request.method === 'HEAD') return void response.end();
    const keepAlive = setInterval(() => response.writableEnded || response.write(':\n\n'), KEEP_ALIVE_MS).unref();
    await streamEvents(this.node, response, (json) => `data: ${json}\n\n`);
    clearInterval(keepAlive);
  }
}

function failurePage(error: unknown): Page {
  const { code, message } = failureOf(error);
  return errorPage(STATUS_OF[code] ?? 503, code, message);
}

function errorPage(status: number, code: ErrorCode, message: string): Page {
  return jsonPage({ code, message }, status);
}

function send(response: ServerResponse, { status, type, body }: Page): void {
  response.writeHead(status, { 'content-type': type, 'content-length': body.length }).end(body);
}
