import type { IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import * as v from 'valibot';
import { ForgeError, failureOf } from '../../protocol/core/errors.js';
import type { Operation } from '../../protocol/core/operations.js';
import { argument, name, only } from '../../protocol/core/schemas.js';
import { leaderCall } from '../../wire/quorum-codec.js';
import { type BoundedServer, Kinds } from '../bounded-server.js';
import { MAX_CALL_BYTES, SESSION_PROTOCOL } from '../client.js';
import { MAX_UNREAD_BYTES } from '../event-stream.js';
import { checkedInput, isPublic, OPERATIONS } from '../operations.js';
import type { NodeService } from '../service.js';
import { encodeItem, readItems, type SessionCall, type ToNode, type ToProcess } from './items.js';
import type { Session, SessionTerms } from './sessions.js';

/** Of each kind. */
const MAX_SESSIONS = 2048;
/** Of each operation, in one session. An answer counts until it has been written. */
const MAX_OPEN_CALLS = 1024;
/** The figures of a thousand jobs take more than any call. */
const MAX_ITEM_BYTES = 4 * MAX_CALL_BYTES;
/** What a runner asks. These are on no path of their own. */
const RUNNER_CALLS: readonly string[] = ['acquire', 'renew', 'release', 'watchLeases', 'syncShards', 'claimTick'];

const terms = only({ id: name, kind: v.picklist(['library', 'command']), socket: v.string() });
const count = v.pipe(v.number(), v.finite());
const item = v.variant('type', [
  v.object({ type: v.literal('call'), serial: count, call: v.looseObject({ type: v.string() }) }),
  v.object({
    type: v.literal('emit'),
    event: v.variant('event', [
      v.object({
        event: v.literal('lease'),
        name: v.string(),
        shard: v.optional(count),
        token: count,
        reason: v.string(),
      }),
      v.object({ event: v.literal('warning'), code: v.string(), message: v.string() }),
    ]),
  }),
  v.object({ type: v.literal('draining'), forMs: count }),
  v.object({
    type: v.literal('figures'),
    figures: v.array(
      v.object({ kind: v.string(), name: v.string(), wanted: count, running: count, lastTickMs: count }),
    ),
  }),
]);

/** One event goes to every session, and they share its bytes. */
let last: { readonly item: ToProcess; readonly bytes: Buffer } | undefined;

export interface Listening {
  readonly node: NodeService;
  readonly bounds: BoundedServer;
  /** Tells the node's socket from any proxy's. */
  readonly socketId: string;
  /** Each cuts one session off. */
  readonly closers: Set<() => void>;
}

/** Resolves when the session's connection has ended. It rejects only before it has begun. */
export async function serveSession(listening: Listening, request: IncomingMessage, query: object): Promise<void> {
  if (request.headers.upgrade !== SESSION_PROTOCOL) {
    const message = `This node speaks ${SESSION_PROTOCOL}. Use the forge-cluster that came with it, or plain HTTP.`;
    throw new ForgeError('NOT_SUPPORTED', message);
  }
  const { id, kind, socket } = argument('The query', terms, query);
  const isDirect = socket === listening.socketId;
  const run = (): Promise<void> => new ServedSession(listening, request.socket, { id, kind, isDirect }).ended;
  await listening.bounds.admit(request, `${kind} sessions`, run, MAX_SESSIONS);
}

/** Checks what a connected process sends, and bounds what it leaves unread. */
class ServedSession {
  readonly ended: Promise<void>;
  readonly #session: Session;
  readonly #openCalls = new Kinds();
  /** By serial, what to do once the answer has been written. */
  readonly #onWritten = new Map<number, () => void>();
  #unreadBytes = 0;
  #isCutOff = false;

  constructor(
    private readonly listening: Listening,
    private readonly socket: Socket,
    terms: SessionTerms,
  ) {
    const { node, closers } = listening;
    let hasHungUp = false;
    const hungUp = (): void => {
      hasHungUp = !this.#isCutOff;
      socket.destroy();
    };
    socket.setTimeout(0).on('end', hungUp);
    socket.on('error', ({ code }: NodeJS.ErrnoException) => (code === 'ECONNRESET' || code === 'EPIPE') && hungUp());
    socket.write(`HTTP/1.1 101 Switching Protocols\r\nconnection: upgrade\r\nupgrade: ${SESSION_PROTOCOL}\r\n\r\n`);
    socket.write(encodeItem(node.welcome(terms.kind)));
    this.#session = node.sessions.open(terms, (sent) => this.#send(sent));
    readItems<ToNode>(socket, MAX_ITEM_BYTES, (taken) => this.#take(taken), this.#cutOff);
    closers.add(this.#cutOff);
    this.ended = new Promise((resolve) => {
      socket.on('close', () => {
        closers.delete(this.#cutOff);
        this.#session.end(hasHungUp);
        resolve();
      });
    });
  }

  readonly #cutOff = (): void => {
    this.#isCutOff = true;
    this.socket.destroy();
  };

  #take(given: ToNode): void {
    if (given.type === 'frame') return void this.#session.receive(given);
    const { success, output } = v.safeParse(item, given);
    const taken = output as ToNode;
    if (!success) this.#cutOff();
    else if (taken.type === 'call') this.#call(taken.serial, taken.call);
    else this.#session.receive(taken);
  }

  #call(serial: number, given: SessionCall): void {
    const { bounds } = this.listening;
    try {
      const call = checkedCall(given);
      const { maxConcurrent }: Operation = OPERATIONS[call.type];
      const leave = maxConcurrent
        ? bounds.kinds.enter(call.type, maxConcurrent)
        : this.#openCalls.enter(call.type, MAX_OPEN_CALLS);
      this.#onWritten.set(serial, leave);
      this.#session.receive({ type: 'call', serial, call });
    } catch (error) {
      this.#send({ type: 'answer', serial, outcome: { failure: failureOf(error) } });
    }
  }

  /** Messages have a window, and answers a limit. A process that leaves too much else unread is hung. */
  #send(sent: ToProcess): void {
    const { socket } = this;
    if (last?.item !== sent) last = { item: sent, bytes: encodeItem(sent) };
    const { bytes } = last;
    const onWritten = sent.type === 'answer' && this.#onWritten.get(sent.serial);
    if (sent.type === 'frame') return void socket.write(bytes);
    if (onWritten) {
      this.#onWritten.delete(sent.serial);
      return void socket.write(bytes, onWritten);
    }
    if (this.#unreadBytes > MAX_UNREAD_BYTES) return void this.#cutOff();
    if (!socket.writableCorked) {
      socket.cork();
      process.nextTick(() => socket.uncork());
    }
    this.#unreadBytes += bytes.length;
    socket.write(bytes, () => {
      this.#unreadBytes -= bytes.length;
    });
  }
}

function checkedCall({ type, ...input }: SessionCall): SessionCall {
  if (RUNNER_CALLS.includes(type)) return argument('The call', leaderCall, { type, ...input });
  if (isPublic(type) && !('mayWait' in OPERATIONS[type])) return { ...checkedInput(type, input), type };
  throw new ForgeError('NOT_SUPPORTED', 'This node has no such call. Use the forge-cluster that came with it.');
}
