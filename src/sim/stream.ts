import { DEFAULT_PORT } from '../protocol/core/address.js';
import {
  isKept,
  type Message,
  type Route,
  STREAM_DEADLINE_MS,
  STREAM_IDLE_MS,
  type StreamEnd,
  streamKey,
} from '../protocol/core/network.js';
import type { Timer } from '../protocol/core/timers.js';
import type { Body } from '../wire/codec.js';
import type { VirtualClock } from './clock.js';
import type { Links } from './links.js';

/** Linux's first retransmission timeouts, for a segment and for a connection attempt. Each retry doubles them. */
const SEGMENT_RETRY_MS = 200;
const CONNECT_RETRY_MS = 1000;
const SEGMENT_BYTES = 1400;
/** IPv4, TCP with timestamps, a TLS record and the frame's length. */
const SEGMENT_OVERHEAD_BYTES = 78;
/** To a firewall and back. */
const REJECTION_MS = 0.2;
const ACK_BYTES = 52;
/** TCP and TLS 1.3 together, for each side. */
const HANDSHAKE = { packets: 4, bytes: 650 };

/** A message as its recipient decodes it, and its size on the wire. */
export interface Packet {
  readonly message: Message<Body>;
  readonly bytes: number;
}

/** A process, as the network sees it. */
export interface Endpoint {
  /** The machine that it runs on, which is what cuts name. */
  readonly host: string;
  readonly addr: string;
  receive(message: Message<Body>, route: Route): void;
  streamEnded(route: Route, end: StreamEnd): void;
}

/** A process's bound port, with its streams and its traffic so far. */
export class BoundPort {
  readonly dialled = new Map<string, Stream>();
  readonly accepted = new Map<number, Stream>();
  kept: readonly string[] = [];
  isOpen = true;
  sentPackets = 0;
  sentBytes = 0;

  constructor(readonly endpoint: Endpoint) {}

  streamOf(route: Route): Stream | undefined {
    return route.connection === undefined ? this.dialled.get(streamKey(route)) : this.accepted.get(route.connection);
  }

  deliver(message: Message<Body>, route: Route): void {
    if (this.isOpen) this.endpoint.receive(message, route);
  }

  count(packets: number, bytes: number): void {
    this.sentPackets += packets;
    this.sentBytes += bytes;
  }
}

/** What a stream needs of the network. */
interface Medium {
  readonly clock: VirtualClock;
  readonly links: Links;
  portAt(addr: string): BoundPort | undefined;
}

/** Frames arrive in order, and a lost one holds up those behind it. */
type Direction = { readonly message: Message<Body>; hasArrived: boolean }[];

/** A TCP connection: a handshake, retransmission, a deadline, and each end learning of a close for itself. */
export class Stream {
  readonly #route: Route;
  readonly #key: string;
  readonly #up: Direction = [];
  readonly #down: Direction = [];
  #server: BoundPort | undefined;
  #waiting: Packet[] | undefined = [];
  #lastUsedMs: number;
  #idleTimer: Timer | undefined;

  constructor(
    private readonly network: Medium,
    private readonly client: BoundPort,
    { addr, traffic, serial }: Route,
    private readonly id: number,
  ) {
    // Here a stream comes from its node's own port.
    this.#route = { via: 'stream', addr, traffic, serial, localPort: DEFAULT_PORT };
    this.#key = streamKey(this.#route);
    this.#lastUsedMs = network.clock.nowMs;
    client.dialled.set(this.#key, this);
    client.count(HANDSHAKE.packets, HANDSHAKE.bytes);
    network.clock.after(STREAM_DEADLINE_MS, () => this.#waiting && this.#end(client, 'unreachable'));
    this.#connect(CONNECT_RETRY_MS);
    this.#closeWhenIdle();
  }

  get isUp(): boolean {
    return this.#waiting === undefined;
  }

  write(packet: Packet, isReply: boolean): void {
    const { message, bytes } = packet;
    const from = isReply ? (this.#server as BoundPort) : this.client;
    this.#lastUsedMs = this.network.clock.nowMs;
    if (this.#waiting) {
      this.#waiting.push(packet);
      return;
    }
    const to = this.#peerOf(from) as BoundPort;
    if (this.network.links.rejects(from.endpoint.host, to.endpoint.host))
      return void this.network.clock.after(REJECTION_MS, () => this.#end(from, 'reset'));
    const direction = isReply ? this.#down : this.#up;
    const frame = { message, hasArrived: false };
    const segments = Math.ceil(bytes / SEGMENT_BYTES);
    const deadline = this.network.clock.after(STREAM_DEADLINE_MS, () => this.#end(from, 'stalled'));
    from.count(segments, bytes + segments * SEGMENT_OVERHEAD_BYTES);
    direction.push(frame);
    const arrive = (): void => {
      if (!this.#isOpenAt(to)) return void this.#end(from, 'reset');
      to.count(1, ACK_BYTES);
      frame.hasArrived = true;
      this.#deliverInOrder(direction, to);
      this.#transmit(to, SEGMENT_RETRY_MS, () => deadline.cancel());
    };
    this.#transmit(from, SEGMENT_RETRY_MS, arrive, Math.min(bytes, SEGMENT_BYTES) + SEGMENT_OVERHEAD_BYTES);
  }

  /** The close follows whatever was written before it. */
  close(by: BoundPort): void {
    const peer = this.#peerOf(by);
    const { delayMs, jitterMs } = this.network.links.linkProfile;
    this.#forget(by);
    const transitMs = peer && this.network.links.transitMs(by.endpoint.host, peer.endpoint.host, 'stream');
    if (!transitMs) return;
    const frames = by === this.client ? this.#up : this.#down;
    this.network.clock.after(Math.max(transitMs, delayMs + jitterMs), () =>
      this.#end(peer, frames.length > 0 ? 'stalled' : 'closed'),
    );
  }

  /** What a new firewall does to a stream that crosses it. */
  sever(end: 'reset' | 'closed'): void {
    const server = this.#server;
    if (server && this.network.links.rejects(this.client.endpoint.host, server.endpoint.host))
      for (const port of [this.client, server]) this.#end(port, end);
  }

  #connect(retryMs: number): void {
    const { clock } = this.network;
    const server = this.network.portAt(this.#route.addr);
    const roundTripMs = server && this.#roundTripMs(server);
    if (!this.#isOpenAt(this.client)) return;
    if (server && this.network.links.rejects(this.client.endpoint.host, server.endpoint.host))
      clock.after(REJECTION_MS, () => this.#end(this.client, 'refused'));
    else if (!roundTripMs) clock.after(retryMs, () => this.#connect(2 * retryMs));
    else if (!server.isOpen) clock.after(roundTripMs, () => this.#end(this.client, 'refused'));
    else clock.after(roundTripMs, () => this.#shakeHands(server));
  }

  #shakeHands(server: BoundPort): void {
    if (!this.#isOpenAt(this.client)) return;
    this.#server = server;
    server.accepted.set(this.id, this);
    server.count(HANDSHAKE.packets, HANDSHAKE.bytes);
    this.#transmit(this.client, SEGMENT_RETRY_MS, () => {
      if (!server.isOpen) return this.#end(this.client, 'rejected');
      return this.#transmit(server, SEGMENT_RETRY_MS, () => {
        const waiting = this.#isOpenAt(this.client) ? this.#waiting : undefined;
        this.#waiting = undefined;
        for (const packet of waiting ?? []) this.write(packet, false);
      });
    });
  }

  #roundTripMs(server: BoundPort): number | undefined {
    const { links } = this.network;
    const thereMs = links.transitMs(this.client.endpoint.host, server.endpoint.host, 'stream');
    const backMs = links.transitMs(server.endpoint.host, this.client.endpoint.host, 'stream');
    return thereMs && backMs && thereMs + backMs;
  }

  /** Sends one segment again and again, until it arrives or the deadline has passed. */
  #transmit(from: BoundPort, retryMs: number, onArrival: () => void, bytes = 0): void {
    const { clock, links } = this.network;
    const to = this.#peerOf(from) as BoundPort;
    const isHostUp = this.network.portAt(to.endpoint.addr) !== undefined;
    const transitMs = isHostUp ? links.transitMs(from.endpoint.host, to.endpoint.host, 'stream', bytes) : undefined;
    if (transitMs) clock.after(transitMs, onArrival);
    else if (retryMs < STREAM_DEADLINE_MS)
      clock.after(retryMs, () => this.#transmit(from, 2 * retryMs, onArrival, bytes));
  }

  #deliverInOrder(direction: Direction, to: BoundPort): void {
    const inbound: Route = { via: 'stream', addr: this.client.endpoint.addr, connection: this.id };
    while (direction[0]?.hasArrived) {
      const { message } = direction.shift() as Direction[number];
      to.deliver(message, direction === this.#up ? inbound : this.#route);
    }
  }

  #closeWhenIdle(): void {
    const { clock } = this.network;
    const isUp = (key: string): boolean | undefined => this.client.dialled.get(key)?.isUp;
    if (!isKept(this.#route, this.client.kept, isUp) && clock.nowMs >= this.#lastUsedMs + STREAM_IDLE_MS)
      this.close(this.client);
    else if (this.client.isOpen) this.#idleTimer = clock.after(STREAM_IDLE_MS, () => this.#closeWhenIdle());
  }

  #end(at: BoundPort, end: StreamEnd): void {
    if (!this.#isOpenAt(at)) return;
    if (end === 'unreachable' || end === 'stalled') this.close(at);
    else this.#forget(at);
    if (at === this.client) at.endpoint.streamEnded(this.#route, end);
    else if (this.#route.traffic === 'messages') at.endpoint.streamEnded({ ...this.#route, connection: this.id }, end);
  }

  #forget(at: BoundPort): void {
    at.accepted.delete(this.id);
    if (at !== this.client) return;
    this.#idleTimer?.cancel();
    if (at.dialled.get(this.#key) === this) at.dialled.delete(this.#key);
  }

  #isOpenAt(port: BoundPort): boolean {
    return port.isOpen && (port === this.client ? port.dialled.get(this.#key) === this : port.accepted.has(this.id));
  }

  #peerOf(port: BoundPort): BoundPort | undefined {
    return port === this.client ? this.#server : this.client;
  }
}
