import { isIPv4 } from 'node:net';
import { type Address, formatAddress, isWildcard, parseAddress } from '../../protocol/core/address.js';
import { MAX_DATAGRAM_BYTES } from '../../protocol/core/limits.js';
import {
  type DropCause,
  datagramTo,
  type Message,
  type Route,
  type StreamEnd,
  type TrafficCounts,
} from '../../protocol/core/network.js';
import { BadTraffic } from '../../wire/bad-traffic.js';
import { type Body, decode, encode } from '../../wire/codec.js';
import { DatagramCipher } from '../../wire/datagram-cipher.js';
import { Names } from './names.js';
import { Psk } from './psk.js';
import { type Sockets, sourceOf } from './sockets.js';
import { Streams } from './streams.js';

export interface TransportListener {
  /** Returns false when there is no room for it. */
  received(message: Message<Body>, route: Route, bytes: number): boolean;
  dropped(cause: DropCause, addr: string): void;
  streamEnded(route: Route, end: StreamEnd): void;
}

/** A node always has a key: its user's own, if none is set. */
type Keys = readonly [string, ...string[]];

const zero = (): TrafficCounts['sent'] => ({ datagram: { messages: 0, bytes: 0 }, stream: { messages: 0, bytes: 0 } });

/** Messages in and out of one port. Nothing is decoded before it is authenticated. */
export class Transport {
  readonly #names: Names;
  readonly #streams: Streams;
  readonly #counts = { sent: zero(), received: zero(), dropped: {} as TrafficCounts['dropped'] };
  #keys: Keys;
  #cipher: DatagramCipher;

  constructor(
    private readonly sockets: Sockets,
    keys: readonly string[],
    private readonly listener: TransportListener,
  ) {
    const { tcp, udp, host, family } = sockets;
    this.#names = new Names(host === '::' ? 0 : family);
    this.#keys = keys as Keys;
    this.#cipher = new DatagramCipher(this.#keys);
    this.#streams = new Streams(isWildcard(host) ? undefined : host, this.#names, new Psk(this.#keys), {
      received: (payload, route) => this.#receive(payload, route),
      dropped: (cause, addr) => this.#dropped(cause, addr),
      ended: listener.streamEnded,
    });
    tcp.on('connection', (socket) => this.#streams.accept(socket));
    udp.on('message', (bytes, { address, port }) => this.#receiveDatagram(bytes, sourceOf(address, port)));
    // A failed send or accept is a lost packet, which the protocol expects.
    for (const socket of [tcp, udp]) socket.on('error', () => undefined);
  }

  get traffic(): TrafficCounts {
    return { ...this.#counts, openStreams: this.#streams.count };
  }

  setKeys(keys: readonly string[]): void {
    if (keys.join() === this.#keys.join()) return;
    const isKeyWithdrawn = this.#keys.some((key) => !keys.includes(key));
    this.#keys = keys as Keys;
    this.#cipher = new DatagramCipher(this.#keys);
    this.#streams.secure(new Psk(this.#keys), isKeyWithdrawn);
  }

  keep(addrs: readonly string[]): void {
    this.#streams.kept = addrs;
  }

  resolve(seed: string, done: (addrs: readonly string[]) => void): void {
    const { host, port } = parseAddress(seed) as Address;
    void this.#names.all(host).then((ips) => done(ips.map((ip) => formatAddress({ host: ip, port }))));
  }

  send(route: Route, message: Message<Body>): void {
    const payload = encode(message);
    this.#count('sent', route, payload);
    if (route.via === 'stream') this.#streams.send(route, payload);
    else this.#sendDatagram(route.addr, this.#cipher.encrypt(payload));
  }

  /** A stream of users' messages. Its end is not reported. */
  close(route: Route): void {
    this.#streams.close(route);
  }

  #sendDatagram(addr: string, bytes: Uint8Array): void {
    const { udp, family } = this.sockets;
    const to = parseAddress(addr);
    if (!to?.port) return;
    const mapped = (ip: string): string => (family === 6 && isIPv4(ip) ? `::ffff:${ip}` : ip);
    this.#names.first(to.host, (ip) => ip && udp.send(bytes, to.port, mapped(ip)));
  }

  #receiveDatagram(bytes: Buffer, addr: string): void {
    try {
      if (bytes.length > MAX_DATAGRAM_BYTES) throw new BadTraffic('oversized');
      this.#receive(this.#cipher.decrypt(bytes), datagramTo(addr));
    } catch (error) {
      if (!(error instanceof BadTraffic)) throw error;
      this.#dropped(error.cause, addr);
    }
  }

  #receive(payload: Buffer, route: Route): boolean {
    const message = decode(payload);
    this.#count('received', route, payload);
    if (message && !this.listener.received(message, route, payload.length)) throw new BadTraffic('overloaded');
    return message?.body.type === 'messages';
  }

  #dropped(cause: DropCause, addr: string): void {
    this.#counts.dropped[cause] = (this.#counts.dropped[cause] ?? 0) + 1;
    this.listener.dropped(cause, addr);
  }

  #count(direction: 'sent' | 'received', { via }: Route, payload: Uint8Array): void {
    this.#counts[direction][via].messages++;
    this.#counts[direction][via].bytes += payload.length;
  }
}
