import { MAX_DATAGRAM_BYTES, MAX_FRAME_BYTES } from '../protocol/core/limits.js';
import { type Message, type Route, streamKey } from '../protocol/core/network.js';
import { compareRecords } from '../protocol/membership/view/merge.js';
import type { Rumour } from '../protocol/membership/view/messages.js';
import type { MemberRecord } from '../protocol/membership/view/record.js';
import { type Body, decode, encode } from '../wire/codec.js';
import { CIPHER_OVERHEAD_BYTES } from '../wire/datagram-cipher.js';
import type { VirtualClock } from './clock.js';
import type { Links } from './links.js';
import { BoundPort, type Endpoint, Stream } from './stream.js';

/** IPv4 and UDP. */
const DATAGRAM_OVERHEAD_BYTES = 28;

/** Sees every message as it is sent, and returns the bytes to carry instead, or nothing to drop it. */
export type Tap = (bytes: Uint8Array, message: Message<Body>, route: Route) => Uint8Array | undefined;

/** Carries encoded messages between ports, as datagrams or on streams. */
export class Network {
  tap: Tap | undefined;
  readonly #ports = new Map<string, BoundPort>();
  readonly #records = new RecordPool();
  #connections = 0;

  constructor(
    readonly clock: VirtualClock,
    readonly links: Links,
  ) {}

  bind(endpoint: Endpoint): BoundPort {
    const port = new BoundPort(endpoint);
    this.#ports.set(endpoint.addr, port);
    return port;
  }

  /** When only the process dies, its kernel closes its streams. When the host is lost, nobody is told. */
  unbind(port: BoundPort, isHostLost: boolean): void {
    port.isOpen = false;
    if (isHostLost) this.#ports.delete(port.endpoint.addr);
    else for (const stream of [...port.dialled.values(), ...port.accepted.values()]) stream.close(port);
  }

  /** The last port bound at this address, open or not, unless its host is gone. */
  portAt(addr: string): BoundPort | undefined {
    return this.#ports.get(addr);
  }

  send(port: BoundPort, route: Route, message: Message<Body>): void {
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

  sendDatagram(from: BoundPort, addr: string, bytes: Uint8Array): void {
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

  deliver(to: BoundPort | undefined, bytes: Uint8Array, route: Route): void {
    const message = to?.isOpen && decode(bytes);
    if (message) to.endpoint.receive(this.#records.share(message), route);
  }
}

/** Records never change, so a thousand nodes can share one decoded copy of each rather than hold a million. */
class RecordPool {
  readonly #latest = new Map<string, MemberRecord>();

  share(message: Message<Body>): Message<Body> {
    const { body } = message;
    return 'view' in body
      ? { ...message, body: { ...body, view: body.view.map((rumour) => this.#shared(rumour)) } }
      : message;
  }

  #shared(rumour: Rumour): Rumour {
    const { record, deadForMs } = rumour;
    if (record.reports.length > 0) return rumour;
    const latest = this.#latest.get(record.id);
    if (latest && compareRecords(latest, record) === 0) return { record: latest, deadForMs };
    this.#latest.set(record.id, record);
    return rumour;
  }
}
