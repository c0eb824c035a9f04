import { MAX_DATAGRAM_BYTES, MAX_FRAME_BYTES } from '../protocol/core/limits.js';
import { type Message, type Route, type StreamEnd, streamKey } from '../protocol/core/network.js';
import { type Body, decode, encode } from '../wire/codec.js';
import { CIPHER_OVERHEAD_BYTES } from '../wire/datagram-cipher.js';
import type { Clock } from './clock.js';
import type { Links } from './links.js';
import { RecordPool } from './record-pool.js';
import { Stream } from './stream.js';

/** IPv4 and UDP. */
const DATAGRAM_OVERHEAD_BYTES = 28;

/** A process, as the network sees it. */
export interface Endpoint {
  /** The machine that it runs on, which is what cuts name. */
  readonly host: string;
  readonly addr: string;
  receive(message: Message<Body>, route: Route): void;
  streamEnded(route: Route, end: StreamEnd): void;
}

/** Sees every message as it is sent, and returns the bytes to carry instead, or nothing to drop it. */
export type Tap = (bytes: Uint8Array, message: Message<Body>, route: Route) => Uint8Array | undefined;

/** A process's bound port, with its streams and its traffic so far. */
export class Port {
  readonly dialled = new Map<string, Stream>();
  readonly accepted = new Map<number, Stream>();
  kept: readonly string[] = [];
  isOpen = true;
  sentPackets = 0;
  sentBytes = 0;

  constructor(readonly endpoint: Endpoint) {}

  count(packets: number, bytes: number): void {
    this.sentPackets += packets;
    this.sentBytes += bytes;
  }
}

/** Carries encoded messages between ports, as datagrams or on streams. */
export class Network {
  tap: Tap | undefined;
  readonly #ports = new Map<string, Port>();
  readonly #records = new RecordPool();
  #connections = 0;

  constructor(
    readonly clock: Clock,
    readonly links: Links,
  ) {}

  bind(endpoint: Endpoint): Port {
    const port = new Port(endpoint);
    this.#ports.set(endpoint.addr, port);
    return port;
  }

  /** When only the process dies, its kernel closes its streams. When the host is lost, nobody is told. */
  unbind(port: Port, isHostLost: boolean): void {
    port.isOpen = false;
    if (isHostLost) this.#ports.delete(port.endpoint.addr);
    else for (const stream of [...port.dialled.values(), ...port.accepted.values()]) stream.close(port);
  }

  /** The last port bound at this address, open or not, unless its host is gone. */
  portAt(addr: string): Port | undefined {
    return this.#ports.get(addr);
  }

  send(port: Port, route: Route, message: Message<Body>): void {
    const encoded = encode(message);
    const limit = route.via === 'datagram' ? MAX_DATAGRAM_BYTES - CIPHER_OVERHEAD_BYTES : MAX_FRAME_BYTES;
    if (encoded.length > limit)
      throw new Error(`A ${message.body.type} of ${encoded.length} bytes is too large for a ${route.via}`);
    const bytes = this.tap ? this.tap(encoded, message, route) : encoded;
    if (!bytes) return;
    if (route.via === 'datagram') this.sendDatagram(port, route.addr, bytes);
    else if (route.connection !== undefined) port.accepted.get(route.connection)?.write(bytes, true);
    else (port.dialled.get(streamKey(route)) ?? new Stream(this, port, route, ++this.#connections)).write(bytes, false);
  }

  sendDatagram(from: Port, addr: string, bytes: Uint8Array): void {
    const host = this.portAt(addr)?.endpoint.host;
    const packetBytes = bytes.length + CIPHER_OVERHEAD_BYTES + DATAGRAM_OVERHEAD_BYTES;
    from.count(1, packetBytes);
    if (host === undefined) return;
    for (let copies = this.links.duplicates() ? 2 : 1; copies > 0; copies--) {
      const transitMs = this.links.transitMs(from.endpoint.host, host, 'datagram', packetBytes);
      if (transitMs === undefined) continue;
      this.clock.after(transitMs, () =>
        this.deliver(this.portAt(addr), bytes, { via: 'datagram', addr: from.endpoint.addr }),
      );
    }
  }

  deliver(to: Port | undefined, bytes: Uint8Array, route: Route): void {
    const message = to?.isOpen && decode(bytes);
    if (message) to.endpoint.receive(this.#records.share(message), route);
  }
}
