import { DEFAULT_PORT } from '../protocol/core/address.js';
import { type Route, STREAM_DEADLINE_MS, STREAM_IDLE_MS, type StreamEnd, streamKey } from '../protocol/core/network.js';
import type { Timer } from '../protocol/core/timers.js';
import type { Network, Port } from './network.js';

/** Linux's first retransmission timeouts, for a segment and for a connection attempt. Each retry doubles them. */
const SEGMENT_RETRY_MS = 200;
const CONNECT_RETRY_MS = 1000;
const SEGMENT_BYTES = 1400;
/** IPv4, TCP with timestamps, a TLS record and the frame's length. */
const SEGMENT_OVERHEAD_BYTES = 78;
const ACK_BYTES = 52;
/** TCP and TLS 1.3 together, for each side. */
const HANDSHAKE = { packets: 4, bytes: 650 };

/** Frames arrive in order, and a lost one holds up those behind it. */
interface Direction {
  readonly frames: { readonly bytes: Uint8Array; hasArrived: boolean }[];
}

/** A TCP connection: a handshake, retransmission, a deadline, and each end learning of a close for itself. */
export class Stream {
  readonly #network: Network;
  readonly #client: Port;
  readonly #route: Route;
  readonly #key: string;
  readonly #id: number;
  readonly #up: Direction = { frames: [] };
  readonly #down: Direction = { frames: [] };
  #server: Port | undefined;
  #waiting: Uint8Array[] | undefined = [];
  #lastUsedMs: number;
  #idleTimer: Timer | undefined;

  constructor(network: Network, client: Port, { addr, lane }: Route, id: number) {
    this.#network = network;
    this.#client = client;
    // Here a stream comes from its node's own port.
    this.#route = { via: 'stream', addr, lane, localPort: DEFAULT_PORT };
    this.#key = streamKey(this.#route);
    this.#id = id;
    this.#lastUsedMs = network.clock.nowMs;
    client.dialled.set(this.#key, this);
    client.count(HANDSHAKE.packets, HANDSHAKE.bytes);
    network.clock.after(STREAM_DEADLINE_MS, () => this.#waiting && this.#end(client, 'unreachable'));
    this.#connect(CONNECT_RETRY_MS);
    this.#closeWhenIdle();
  }

  write(bytes: Uint8Array, isReply: boolean): void {
    const from = isReply ? (this.#server as Port) : this.#client;
    this.#lastUsedMs = this.#network.clock.nowMs;
    if (this.#waiting) {
      this.#waiting.push(bytes);
      return;
    }
    const to = this.#peerOf(from) as Port;
    const direction = isReply ? this.#down : this.#up;
    const frame = { bytes, hasArrived: false };
    const segments = Math.ceil(bytes.length / SEGMENT_BYTES);
    const deadline = this.#network.clock.after(STREAM_DEADLINE_MS, () => this.#end(from, 'stalled'));
    from.count(segments, bytes.length + segments * SEGMENT_OVERHEAD_BYTES);
    direction.frames.push(frame);
    this.#transmit(
      from,
      SEGMENT_RETRY_MS,
      () => {
        if (!this.#isOpenAt(to)) return this.#end(from, 'reset');
        to.count(1, ACK_BYTES);
        frame.hasArrived = true;
        this.#deliverInOrder(direction, to);
        return this.#transmit(to, SEGMENT_RETRY_MS, () => deadline.cancel());
      },
      Math.min(bytes.length, SEGMENT_BYTES) + SEGMENT_OVERHEAD_BYTES,
    );
  }

  /** The close follows whatever was written before it. */
  close(by: Port): void {
    const peer = this.#peerOf(by);
    const { delayMs, jitterMs } = this.#network.links.linkProfile;
    this.#forget(by);
    const transitMs = peer && this.#network.links.transitMs(by.endpoint.host, peer.endpoint.host, 'stream');
    if (!transitMs) return;
    const { frames } = by === this.#client ? this.#up : this.#down;
    this.#network.clock.after(Math.max(transitMs, delayMs + jitterMs), () =>
      this.#end(peer, frames.length > 0 ? 'stalled' : 'closed'),
    );
  }

  #connect(retryMs: number): void {
    const { clock } = this.#network;
    const server = this.#network.portAt(this.#route.addr);
    const roundTripMs = server && this.#roundTripMs(server);
    if (!this.#isOpenAt(this.#client)) return;
    if (!roundTripMs) clock.after(retryMs, () => this.#connect(2 * retryMs));
    else if (!server.isOpen) clock.after(roundTripMs, () => this.#end(this.#client, 'refused'));
    else clock.after(roundTripMs, () => this.#shakeHands(server));
  }

  #shakeHands(server: Port): void {
    if (!this.#isOpenAt(this.#client)) return;
    this.#server = server;
    server.accepted.set(this.#id, this);
    server.count(HANDSHAKE.packets, HANDSHAKE.bytes);
    this.#transmit(this.#client, SEGMENT_RETRY_MS, () => {
      if (!server.isOpen) return this.#end(this.#client, 'rejected');
      return this.#transmit(server, SEGMENT_RETRY_MS, () => {
        const waiting = this.#isOpenAt(this.#client) ? this.#waiting : undefined;
        this.#waiting = undefined;
        for (const bytes of waiting ?? []) this.write(bytes, false);
      });
    });
  }

  #roundTripMs(server: Port): number | undefined {
    const { links } = this.#network;
    const thereMs = links.transitMs(this.#client.endpoint.host, server.endpoint.host, 'stream');
    const backMs = links.transitMs(server.endpoint.host, this.#client.endpoint.host, 'stream');
    return thereMs && backMs && thereMs + backMs;
  }

  /** Sends one segment again and again, until it arrives or the deadline has passed. */
  #transmit(from: Port, retryMs: number, onArrival: () => void, bytes = 0): void {
    const { clock, links } = this.#network;
    const to = this.#peerOf(from) as Port;
    const isHostUp = this.#network.portAt(to.endpoint.addr) !== undefined;
    const transitMs = isHostUp ? links.transitMs(from.endpoint.host, to.endpoint.host, 'stream', bytes) : undefined;
    if (transitMs) clock.after(transitMs, onArrival);
    else if (retryMs < STREAM_DEADLINE_MS)
      clock.after(retryMs, () => this.#transmit(from, 2 * retryMs, onArrival, bytes));
  }

  #deliverInOrder(direction: Direction, to: Port): void {
    const inbound: Route = { via: 'stream', addr: this.#client.endpoint.addr, connection: this.#id };
    while (direction.frames[0]?.hasArrived) {
      const { bytes } = direction.frames.shift() as Direction['frames'][number];
      this.#network.deliver(to, bytes, direction === this.#up ? inbound : this.#route);
    }
  }

  #closeWhenIdle(): void {
    const { clock } = this.#network;
    const isKept = this.#route.lane !== 'trial' && this.#client.kept.includes(this.#route.addr);
    if (!isKept && clock.nowMs >= this.#lastUsedMs + STREAM_IDLE_MS) this.close(this.#client);
    else if (this.#client.isOpen) this.#idleTimer = clock.after(STREAM_IDLE_MS, () => this.#closeWhenIdle());
  }

  #end(at: Port, end: StreamEnd): void {
    if (!this.#isOpenAt(at)) return;
    if (end === 'unreachable' || end === 'stalled') this.close(at);
    else this.#forget(at);
    if (at === this.#client) at.endpoint.streamEnded(this.#route, end);
  }

  #forget(at: Port): void {
    at.accepted.delete(this.#id);
    if (at !== this.#client) return;
    this.#idleTimer?.cancel();
    if (at.dialled.get(this.#key) === this) at.dialled.delete(this.#key);
  }

  #isOpenAt(port: Port): boolean {
    return port.isOpen && (port === this.#client ? port.dialled.get(this.#key) === this : port.accepted.has(this.#id));
  }

  #peerOf(port: Port): Port | undefined {
    return port === this.#client ? this.#server : this.#client;
  }
}
