import { createServer, type IncomingMessage, type Server, type ServerResponse, STATUS_CODES } from 'node:http';
import type { Socket } from 'node:net';
import { type Failure, ForgeError, failureOf } from '../protocol/core/errors.js';

/** For each stage of a connection, and by default for each kind of request. */
const MAX_CONNECTIONS = 256;
const REQUEST_DEADLINE_MS = 5000;
/** A connection on which nothing has moved for this long is closed. */
const IDLE_MS = 30_000;
/** Time for the answers under way, such as the one to `leave`, to go out. */
const CLOSE_GRACE_MS = 250;

/** Resolves once the whole answer is handed to `response`. It does any slow work through `admit`. */
export type Serve = (request: IncomingMessage, response: ServerResponse) => Promise<void>;

/** Counts what is under way. A kind must come from a fixed set. */
export class Kinds {
  readonly #underWay = new Map<string, number>();

  /** Returns what frees its place. */
  enter(kind: string, limit: number): () => void {
    const count = (change: number): void => void this.#underWay.set(kind, (this.#underWay.get(kind) ?? 0) + change);
    if (this.#underWay.get(kind) === limit) {
      throw new ForgeError(
        'LIMIT_EXCEEDED',
        `This node is serving ${limit} requests for ${kind} already, which is the limit. End some, or try again.`,
      );
    }
    count(1);
    return () => count(-1);
  }
}

/**
 * An HTTP server on which no kind of client can starve another, as one limit on connections would let any kind do.
 * While the node works on a request, it counts only against requests of its own kind, and past the limit the newest
 * is refused. While a connection waits on its client, to send or to read, past the limit the oldest is dropped.
 */
export class BoundedServer {
  readonly server: Server;
  readonly kinds = new Kinds();
  readonly #arriving = new SocketQueue((socket) => this.refuse(socket, 503, failureOf(tooManyArriving())));
  /** Left open, or a request that was about to be written would fail before the refusal was read. */
  readonly #turnedAway = new SocketQueue((socket) => socket.destroy());
  readonly #answered = new SocketQueue((socket) => socket.destroy());
  readonly #used = new WeakSet<Socket>();

  constructor(private readonly serve: Serve) {
    const timeouts = { requestTimeout: REQUEST_DEADLINE_MS, headersTimeout: REQUEST_DEADLINE_MS };
    this.server = createServer({ ...timeouts, connectionsCheckingInterval: REQUEST_DEADLINE_MS })
      .setTimeout(IDLE_MS)
      .on('connection', (socket: Socket) => this.#arriving.add(socket))
      .on('request', (request, response) => void this.#serve(request, response))
      // A failed accept costs that client its answer, and must not end the host's process.
      .on('error', () => undefined);
    this.server.maxRequestsPerSocket = 1;
  }

  /** The place is taken until `work` ends, even if the client hangs up. */
  async admit<Result>(
    { socket }: IncomingMessage,
    kind: string,
    work: () => Promise<Result>,
    limit = MAX_CONNECTIONS,
  ): Promise<Result> {
    if (!this.#arriving.delete(socket)) throw tooManyArriving();
    const leave = this.kinds.enter(kind, limit);
    try {
      return await work();
    } finally {
      leave();
    }
  }

  close(): void {
    this.server.close();
    setTimeout(() => this.server.closeAllConnections(), CLOSE_GRACE_MS).unref();
  }

  async #serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { socket } = request;
    // Node holds only HTTP/1.1 to `maxRequestsPerSocket`.
    if (this.#used.has(socket)) return void socket.destroy();
    this.#used.add(socket);
    if (socket.writableEnded) return void request.resume();
    await this.serve(request, response.setHeader('connection', 'close'));
    this.#arriving.delete(socket);
    this.#answered.add(socket);
  }

  /** For a connection that has no `ServerResponse` to write to. */
  refuse(socket: Socket, status: number, failure: Failure): void {
    const body = JSON.stringify(failure);
    const headers = `content-type: application/json\r\ncontent-length: ${Buffer.byteLength(body)}\r\nconnection: close`;
    if (socket.writable) socket.end(`HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\n${headers}\r\n\r\n${body}`);
    this.#arriving.delete(socket);
    this.#turnedAway.add(socket.resume());
  }
}

/** Open sockets, oldest first. */
class SocketQueue {
  readonly #sockets = new Set<Socket>();

  constructor(private readonly evict: (socket: Socket) => void) {}

  add(socket: Socket): void {
    if (socket.destroyed) return;
    this.#sockets.add(socket.once('close', () => this.delete(socket)));
    const [oldest = socket] = this.#sockets;
    if (this.#sockets.size > MAX_CONNECTIONS && this.delete(oldest)) this.evict(oldest);
  }

  delete(socket: Socket): boolean {
    return this.#sockets.delete(socket);
  }
}

function tooManyArriving(): ForgeError {
  return new ForgeError(
    'LIMIT_EXCEEDED',
    `Over ${MAX_CONNECTIONS} connections have yet to send a request, and this was the oldest. Close idle ones, and try again.`,
  );
}
