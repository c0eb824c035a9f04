// One end of an ordered stream that carries requests and answers: between two members, or between a process and its node.
// A request counts as "may have run" from the moment that its first byte leaves the queue. Only the far end can take that
// back, by its answer or by `bye`. So whatever is said not to have run can be sent again, and still runs at most once.

import type { Failure } from '../core/errors.js';
import { type Cases, handle } from '../core/operations.js';
import { ABANDONED, failed, TIMED_OUT } from './failures.js';
import { type Abort, type Answer, type Ask, MAX_BODY_BYTES, type Packet, type Respond, type Turns } from './packets.js';

/** No more is sent until the far end has read some. So a slow reader holds little, and nothing waits long behind it. */
const WINDOW_BYTES = 256 * 1024;
const MARK_BYTES = WINDOW_BYTES / 4;
/** With these two, the longest headers still fit in a frame. */
const PART_BYTES = 32 * 1024;
const FRAME_BYTES = 48 * 1024;
const MAX_BACKLOG_MIB = 128;

const BACKLOGGED: Failure = {
  code: 'LIMIT_EXCEEDED',
  message: `${MAX_BACKLOG_MIB} MiB of answers are waiting to be sent, which is the limit. Ask for less at a time.`,
};

export interface LinkListener {
  readonly serve: Ask;
  transmit(frame: readonly Packet[]): void;
  /** The far end has said `bye`, or makes no sense. The link is to be closed. */
  ended(): void;
  /** While it is true, requests go unanswered. The `bye` that follows tells the far end that none of them ran. */
  dropsRequests?(): boolean;
  topic?(topic: string, isHandled: boolean): void;
  /** All that was asked has been answered. */
  idle?(): void;
}

export class Link {
  /** While it is false, packets wait in the queue for the far end's `hello`. */
  isOpen = true;
  readonly #queue = new Set<Packet>();
  readonly #asked = new Map<number, { readonly packet: Packet; readonly respond: Respond }>();
  /** Given up here, and not yet answered there. */
  readonly #cancelled = new Set<number>();
  readonly #served = new Map<number, Abort>();
  readonly #readers: Cases<Packet> = {
    request: (packet) => this.#serve(this.#whole(packet)),
    answer: (packet) => this.#take(this.#whole(packet)),
    cancel: ({ id }) => this.#served.get(id)?.(TIMED_OUT),
    part: ({ body }) => this.#parts.push(body) > MAX_BODY_BYTES / PART_BYTES && this.listener.ended(),
    topic: ({ topic, isHandled }) => this.listener.topic?.(topic, isHandled),
    mark: ({ bytes }) => {
      this.#bytesToAck += bytes;
      this.turns.reviewSoon(this);
    },
    ack: ({ bytes }) => {
      this.#unackedBytes -= bytes;
      if (!this.isFlushed) this.turns.reviewSoon(this);
    },
    hello: () => {
      this.isOpen = true;
      this.turns.reviewSoon(this);
    },
    bye: () => {
      this.#hasHadBye = true;
      if (!this.#hasSaidBye) this.listener.transmit([{ type: 'bye' }]);
      this.listener.ended();
    },
  };
  /** What is left of a packet that has begun to go. */
  #rest: Packet | undefined;
  #parts: string[] = [];
  #unackedBytes = 0;
  #unmarkedBytes = 0;
  #bytesToAck = 0;
  #backlogBytes = 0;
  #serials = 0;
  #hasSaidBye = false;
  #hasHadBye = false;
  #isClosed = false;

  constructor(
    private readonly turns: Turns,
    private readonly listener: LinkListener,
  ) {}

  /** Requests under way, in either direction. */
  get load(): number {
    return this.#asked.size + this.#served.size;
  }

  get isAsking(): boolean {
    return this.#asked.size > 0;
  }

  /** Answers that the far end owes, wanted or not. */
  get owed(): number {
    return this.#asked.size + this.#cancelled.size;
  }

  get isFlushed(): boolean {
    return this.#queue.size === 0 && !this.#rest;
  }

  readonly ask: Ask = ({ topic, body, member, isBroadcast, tags, key, shard }, respond) => {
    const id = ++this.#serials;
    const packet: Packet = { type: 'request', id, topic, body, member, isBroadcast, tags, key, shard };
    this.#asked.set(id, { packet, respond });
    this.send(packet);
    return (failure, isPatient) => {
      if (!this.#asked.has(id)) return;
      const isSent = !this.#queue.delete(packet);
      if (isSent) this.send({ type: 'cancel', id });
      if (!isSent || !isPatient) this.#take({ id, ...failed(failure, isSent) });
      if (isSent && !isPatient) this.#cancelled.add(id);
    };
  };

  send(packet: Packet): void {
    if (this.#isClosed) return;
    this.#queue.add(packet);
    this.turns.reviewSoon(this);
  }

  receive(frame: readonly Packet[]): void {
    for (const packet of frame) if (!this.#isClosed) handle(this.#readers, packet);
  }

  /** What it is still serving is answered with this failure first. */
  sayBye(failure: Failure): void {
    this.#hasSaidBye = true;
    for (const abort of this.#served.values()) abort(failure);
    this.send({ type: 'bye' });
    this.review();
  }

  close(failure: Failure): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    for (const [id, { packet }] of this.#asked)
      this.#take({ id, ...failed(failure, !this.#hasHadBye && !this.#queue.has(packet)) });
    for (const abort of this.#served.values()) abort(ABANDONED);
    this.#queue.clear();
    this.#rest = undefined;
  }

  review(): void {
    const queue = this.#queue.values();
    while (this.isOpen && !this.#isClosed) {
      const frame: Packet[] = this.#bytesToAck > 0 ? [{ type: 'ack', bytes: this.#bytesToAck }] : [];
      this.#bytesToAck = 0;
      for (let bytes = 0; bytes < FRAME_BYTES && this.#unackedBytes < WINDOW_BYTES && !this.isFlushed; ) {
        const piece = this.#pieceOf(this.#rest ?? this.#dequeue(queue.next().value as Packet));
        const size = sizeOf(piece);
        frame.push(piece);
        bytes += size;
        this.#unackedBytes += size;
        this.#unmarkedBytes += size;
      }
      if (frame.length === 0) return;
      if (this.#unmarkedBytes >= MARK_BYTES) {
        frame.push({ type: 'mark', bytes: this.#unmarkedBytes });
        this.#unmarkedBytes = 0;
      }
      this.listener.transmit(frame);
    }
  }

  #dequeue(packet: Packet): Packet {
    this.#queue.delete(packet);
    if (packet.type === 'answer') this.#backlogBytes -= sizeOf(packet);
    return packet;
  }

  #pieceOf(packet: Packet): Packet {
    const body = 'body' in packet ? packet.body : undefined;
    const isLong = body !== undefined && body.length > PART_BYTES;
    this.#rest = isLong ? ({ ...packet, body: body.slice(PART_BYTES) } as Packet) : undefined;
    return isLong ? { type: 'part', body: body.slice(0, PART_BYTES) } : packet;
  }

  #whole<Last extends Packet & Answer>(packet: Last): Last {
    return this.#parts.length === 0 ? packet : { ...packet, body: this.#parts.splice(0).join('') + packet.body };
  }

  #serve(request: Packet & { readonly type: 'request' }): void {
    if (this.#hasSaidBye || this.listener.dropsRequests?.()) return;
    const { id } = request;
    let isOver = false;
    const abort = this.listener.serve(request, (answer) => {
      isOver = !answer.hasMore;
      if (isOver) this.#served.delete(id);
      const { body, failure } = this.#hasRoomFor(answer) ? answer : failed(BACKLOGGED, true);
      const packet: Packet = { type: 'answer', id, member: answer.member, body, failure, hasMore: answer.hasMore };
      this.#backlogBytes += sizeOf(packet);
      this.send(packet);
    });
    if (!isOver) this.#served.set(id, abort);
  }

  /** Small ones have as much room again, so that one caller's large answers cost no other its own. */
  #hasRoomFor({ body }: Answer): boolean {
    return !body || this.#backlogBytes <= MAX_BACKLOG_MIB * 2 ** 20 * (body.length > PART_BYTES ? 1 : 2);
  }

  #take(answer: Answer & { readonly id: number }): void {
    const asked = this.#asked.get(answer.id);
    if (!answer.hasMore) (asked ? this.#asked : this.#cancelled).delete(answer.id);
    if (!asked) return;
    asked.respond(answer);
    if (this.#asked.size === 0 && !this.#isClosed) this.listener.idle?.();
  }
}

/** No less than it takes on the wire, where a character of a name can take three bytes, and one of free text six. */
function sizeOf(packet: Packet): number {
  const {
    body,
    topic = '',
    member = '',
    key = '',
    tags,
    failure,
  } = packet as Partial<Packet & { type: 'request' }> & Answer;
  const texts = key.length + (failure?.message.length ?? 0) + (tags ? JSON.stringify(tags).length : 0);
  return 160 + (body?.length ?? 0) + 3 * (topic.length + member.length) + 6 * texts;
}
