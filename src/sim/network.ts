import { MAX_DATAGRAM_BYTES, MAX_FRAME_BYTES } from '../protocol/core/limits.js';
import { datagramTo, type Message, type Route } from '../protocol/core/network.js';
import { compareRecords } from '../protocol/membership/view/merge.js';
import type { Rumour } from '../protocol/membership/view/messages.js';
import type { MemberRecord } from '../protocol/membership/view/record.js';
import { type Body, decode, encode } from '../wire/codec.js';
import { CIPHER_OVERHEAD_BYTES } from '../wire/datagram-cipher.js';
import type { VirtualClock } from './clock.js';
import type { Links } from './links.js';
import { BoundPort, type Endpoint, type Packet, Stream } from './stream.js';

/** IPv4 and UDP. */
const DATAGRAM_OVERHEAD_BYTES = 28;

/** Sees every message as it is sent, and drops it by returning nothing. */
export type Tap = (bytes: Uint8Array, message: Message<Body>, route: Route) => unknown;

/** Carries messages through the codec and between ports, as datagrams or on streams. */
export class Network {
  tap: Tap | undefined;
  readonly #ports = new Map<string, BoundPort>();
  readonly #records = new Map<string, MemberRecord>();
  #lastPage: { readonly sent: Body; readonly decoded: Body } | undefined;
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

  /** Puts a rejecting firewall between two sides. One that forges a FIN makes each side look crashed to the other. */
  firewall(a: ReadonlySet<string>, b: ReadonlySet<string>, forgesFin: boolean): () => void {
    const cuts = [
      { from: a, to: b, rejects: true },
      { from: b, to: a, rejects: true },
    ];
    for (const cut of cuts) this.links.cuts.add(cut);
    for (const { dialled } of this.#ports.values())
      for (const stream of [...dialled.values()]) stream.sever(forgesFin ? 'closed' : 'reset');
    return () => cuts.forEach((cut) => void this.links.cuts.delete(cut));
  }

  /** The last port bound at this address, open or not, unless its host is gone. */
  portAt(addr: string): BoundPort | undefined {
    return this.#ports.get(addr);
  }

  send(port: BoundPort, route: Route, message: Message<Body>): void {
    const bytes = encode(message);
    const limit = route.via === 'datagram' ? MAX_DATAGRAM_BYTES - CIPHER_OVERHEAD_BYTES : MAX_FRAME_BYTES;
    if (bytes.length > limit)
      throw new Error(`A ${message.body.type} of ${bytes.length} bytes is too large for a ${route.via}`);
    if (this.tap && !this.tap(bytes, message, route)) return;
    const packet = { message: this.#decode(bytes, message), bytes: bytes.length };
    if (route.via === 'datagram') this.#sendDatagram(port, route.addr, packet);
    else if (route.connection !== undefined) port.streamOf(route)?.write(packet, true);
    else (port.streamOf(route) ?? new Stream(this, port, route, ++this.#connections)).write(packet, false);
  }

  #sendDatagram(from: BoundPort, addr: string, { message, bytes }: Packet): void {
    const host = this.portAt(addr)?.endpoint.host;
    const packetBytes = bytes + CIPHER_OVERHEAD_BYTES + DATAGRAM_OVERHEAD_BYTES;
    from.count(1, packetBytes);
    if (host === undefined) return;
    for (let copies = this.links.duplicates() ? 2 : 1; copies > 0; copies--) {
      const transitMs = this.links.transitMs(from.endpoint.host, host, 'datagram', packetBytes);
      if (transitMs === undefined) continue;
      this.clock.after(transitMs, () => this.portAt(addr)?.deliver(message, datagramTo(from.endpoint.addr)));
    }
  }

  /** A page that is broadcast to several peers in a row is decoded once. */
  #decode(bytes: Uint8Array, sent: Message<Body>): Message<Body> {
    if (sent.body === this.#lastPage?.sent) return { ...sent, body: this.#lastPage.decoded };
    const message = decode(bytes) as Message<Body>;
    if (!('view' in message.body)) return message;
    const decoded = { ...message.body, view: message.body.view.map((rumour) => this.#shared(rumour)) };
    this.#lastPage = { sent: sent.body, decoded };
    return { ...message, body: decoded };
  }

  /** Records never change, so a thousand nodes can share one decoded copy of each rather than hold a million. */
  #shared(rumour: Rumour): Rumour {
    const { record, deadForMs } = rumour;
    if (record.reports.length > 0) return rumour;
    const latest = this.#records.get(record.id);
    if (latest && compareRecords(latest, record) === 0) return { record: latest, deadForMs };
    this.#records.set(record.id, record);
    return rumour;
  }
}
