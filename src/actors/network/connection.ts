import type { Socket } from 'node:net';
import { type DropCause, STREAM_DEADLINE_MS, type StreamEnd } from '../../protocol/core/network.js';
import { BadTraffic } from '../../wire/bad-traffic.js';
import { FrameReader, frame } from '../../wire/frames.js';
import type { Psk } from './psk.js';
import { setUserTimeout } from './user-timeout.js';

const MAX_UNSENT_BYTES = 4 * 1024 * 1024;
/** Most frames are answered by then, and need no receipt of their own. */
const RECEIPT_DELAY_MS = 500;
/** Finds the idle streams of a host that vanished. */
const KEEP_ALIVE_MS = 30_000;
const RECEIPT = frame(new Uint8Array());

export interface ConnectionListener {
  /** May throw a `BadTraffic`, which ends the connection. */
  received(payload: Buffer): void;
  dropped(cause: DropCause): void;
  /** Called once, unless it was closed from this side. */
  ended(end: StreamEnd): void;
}

/**
 * One framed stream. Whatever is written must be answered within the deadline, by a message or an empty
 * frame, and a frame once begun must be finished within it, so no half-open connection lingers on any platform.
 */
export class Connection {
  readonly #reader = new FrameReader();
  /** Frames wait here until the peer has proved its key. */
  #held: Buffer[] | undefined;
  #heldBytes = 0;
  #hasHeard = false;
  #isOver = false;
  #answerDeadline: NodeJS.Timeout | undefined;
  #frameDeadline: NodeJS.Timeout | undefined;
  #receiptTimer: NodeJS.Timeout | undefined;

  constructor(
    private socket: Socket,
    side: 'client' | 'server',
    psk: Psk,
    private readonly listener: ConnectionListener,
  ) {
    this.#watch(socket);
    if (side === 'server') {
      this.#awaitFrame();
      this.#open((raw) => psk.server(raw));
      return;
    }
    this.#held = [];
    this.#awaitAnswer();
    socket.once('connect', () => {
      this.#open((raw) => psk.client(raw));
      this.socket.once('secureConnect', () => this.#release());
    });
  }

  write(payload: Uint8Array): void {
    const framed = frame(payload);
    if (this.#isOver) return;
    this.#awaitAnswer();
    if (this.#heldBytes + this.socket.writableLength > MAX_UNSENT_BYTES) {
      this.#end('unreachable');
    } else if (this.#held) {
      this.#held.push(framed);
      this.#heldBytes += framed.length;
    } else {
      this.#send(framed);
    }
  }

  close(): void {
    this.#isOver = true;
    for (const timer of [this.#answerDeadline, this.#frameDeadline, this.#receiptTimer]) clearTimeout(timer);
    this.socket.destroy();
  }

  #open(secure: (raw: Socket) => Socket): void {
    this.socket.setNoDelay(true).setKeepAlive(true, KEEP_ALIVE_MS);
    setUserTimeout(this.socket, STREAM_DEADLINE_MS);
    this.socket = secure(this.socket);
    this.#watch(this.socket);
    this.socket.on('data', (chunk: Buffer) => this.#read(chunk));
  }

  #watch(socket: Socket): void {
    socket.on('error', (error: NodeJS.ErrnoException) => {
      if (error.code?.startsWith('ERR_SSL')) this.listener.dropped('unauthenticated');
      this.#end(this.#endFor(error.code));
    });
    socket.on('end', () => this.#end(this.#hasHeard ? 'closed' : this.#endFor('ECONNRESET')));
    socket.on('close', () => this.#end(this.#endFor('ECONNRESET')));
  }

  #endFor(code = ''): StreamEnd {
    if (code === 'ECONNREFUSED') return 'refused';
    if (['EINVAL', 'EADDRNOTAVAIL', 'EAFNOSUPPORT', 'ENETUNREACH'].includes(code)) return 'unroutable';
    if (code !== 'ECONNRESET' && code !== 'EPIPE' && !code.startsWith('ERR_SSL')) return this.#silence;
    if (this.#hasHeard) return 'reset';
    return this.#held ? 'rejected' : 'stalled';
  }

  get #silence(): StreamEnd {
    return this.#held ? 'unreachable' : 'stalled';
  }

  #release(): void {
    const held = this.#held ?? [];
    this.#held = undefined;
    this.#heldBytes = 0;
    this.#send(Buffer.concat(held));
  }

  #send(bytes: Buffer): void {
    clearTimeout(this.#receiptTimer);
    this.#receiptTimer = undefined;
    this.socket.write(bytes);
  }

  #read(chunk: Buffer): void {
    clearTimeout(this.#answerDeadline);
    this.#answerDeadline = undefined;
    try {
      for (const payload of this.#reader.read(chunk)) this.#take(payload);
      if (this.#reader.isMidFrame) this.#awaitFrame();
    } catch (error) {
      if (!(error instanceof BadTraffic)) throw error;
      this.#drop(error.cause);
    }
  }

  #take(payload: Buffer): void {
    if (this.#isOver) return;
    if (payload.length > 0) {
      this.listener.received(payload);
      this.#receiptTimer ??= setTimeout(() => this.#send(RECEIPT), RECEIPT_DELAY_MS);
    }
    this.#hasHeard = true;
    clearTimeout(this.#frameDeadline);
    this.#frameDeadline = undefined;
  }

  #awaitAnswer(): void {
    this.#answerDeadline ??= setTimeout(() => this.#end(this.#silence), STREAM_DEADLINE_MS);
  }

  #awaitFrame(): void {
    this.#frameDeadline ??= setTimeout(() => this.#drop('slow'), STREAM_DEADLINE_MS);
  }

  #drop(cause: DropCause): void {
    if (!this.#isOver) this.listener.dropped(cause);
    this.#end(cause === 'slow' ? 'stalled' : 'rejected');
  }

  #end(end: StreamEnd): void {
    if (this.#isOver) return;
    this.close();
    this.listener.ended(end);
  }
}
