import type { Socket } from 'node:net';
import { type DropCause, STREAM_DEADLINE_MS, type StreamEnd } from '../../protocol/core/network.js';
import { BadTraffic } from '../../wire/bad-traffic.js';
import { FrameReader, frame } from '../../wire/frames.js';
import { Deadline } from './deadline.js';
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
  readonly #raw: Socket;
  readonly #reader = new FrameReader();
  /** Frames wait here until the peer has proved its key. */
  #held: Buffer[] | undefined;
  #heldBytes = 0;
  #hasHeard = false;
  #isOver = false;
  readonly #answer = new Deadline(STREAM_DEADLINE_MS, () => this.#end(this.#silence));
  readonly #frame = new Deadline(STREAM_DEADLINE_MS, () => this.#drop('slow'));
  readonly #receipt = new Deadline(RECEIPT_DELAY_MS, () => this.#send(RECEIPT));

  constructor(
    private socket: Socket,
    side: 'client' | 'server',
    psk: Psk,
    private readonly listener: ConnectionListener,
  ) {
    this.#raw = socket;
    this.#watch(socket);
    if (side === 'server') {
      this.#frame.start();
      this.#open((raw) => psk.server(raw));
      return;
    }
    this.#held = [];
    this.#answer.start();
    socket.once('connect', () => {
      this.#open((raw) => psk.client(raw));
      this.socket.once('secureConnect', () => this.#release());
    });
  }

  get hasHeard(): boolean {
    return this.#hasHeard;
  }

  write(payload: Uint8Array): void {
    const framed = frame(payload);
    if (this.#isOver) return;
    this.#answer.start();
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
    for (const deadline of [this.#answer, this.#frame, this.#receipt]) deadline.dispose();
    this.socket.destroy();
  }

  /** Closes with a reset, which may lose what is unread, but leaves no local port in TIME_WAIT. */
  reset(): void {
    if (this.#hasHeard) this.#raw.resetAndDestroy();
    this.close();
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
    this.#receipt.stop();
    this.socket.write(bytes);
  }

  #read(chunk: Buffer): void {
    this.#answer.stop();
    try {
      for (const payload of this.#reader.read(chunk)) this.#take(payload);
      if (this.#reader.isMidFrame) this.#frame.start();
    } catch (error) {
      if (!(error instanceof BadTraffic)) throw error;
      this.#drop(error.cause);
    }
  }

  #take(payload: Buffer): void {
    if (this.#isOver) return;
    if (payload.length > 0) {
      this.#receipt.start();
      this.listener.received(payload);
    }
    this.#hasHeard = true;
    this.#frame.stop();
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
