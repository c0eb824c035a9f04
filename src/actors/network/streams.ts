import { Socket } from 'node:net';
import { LRUCache } from 'lru-cache';
import { type Address, parseAddress } from '../../protocol/core/address.js';
import {
  type DropCause,
  isKept,
  type Route,
  STREAM_IDLE_MS,
  type StreamEnd,
  streamKey,
} from '../../protocol/core/network.js';
import { MAX_ACCEPTED_LINKS, MAX_DIALLED_LINKS } from '../../protocol/messaging/packets.js';
import { Connection } from './connection.js';
import type { Names } from './names.js';
import type { Psk } from './psk.js';
import { sourceOf } from './sockets.js';

/** Past each limit, the stream that has been quiet for longest is closed. */
export const MAX_DIALLED = 256;
export const MAX_ACCEPTED = 1024;
/** Accepted, with no valid message yet. They have their own limit, so that unknown callers never crowd out members. */
export const MAX_UNPROVEN = 256;

export interface StreamsListener {
  /** Returns whether it was a frame of users' messages. May throw a `BadTraffic`. */
  received(payload: Buffer, route: Route): boolean;
  dropped(cause: DropCause, addr: string): void;
  ended(route: Route, end: StreamEnd): void;
}

interface Dialled {
  readonly route: Route;
  readonly connection: Connection;
  readonly idleTimer: NodeJS.Timeout;
}

/** Every TCP connection of a node: one for each address and class of traffic that it dials, and those that it has accepted. */
export class Streams {
  kept: readonly string[] = [];
  readonly #unproven = this.#acceptedPool(MAX_UNPROVEN);
  readonly #accepted = this.#acceptedPool(MAX_ACCEPTED);
  readonly #dialled = this.#dialledPool(MAX_DIALLED);
  /** Users' messages have pools of their own, so they never cost another stream its place. The router keeps within these. */
  readonly #dialledForUsers = this.#dialledPool(2 * MAX_DIALLED_LINKS);
  readonly #acceptedForUsers = new LRUCache<number, Connection>({
    max: MAX_ACCEPTED_LINKS + MAX_UNPROVEN,
    dispose: (connection, id) => {
      connection.close();
      this.listener.ended({ via: 'stream', addr: '', connection: id, traffic: 'messages' }, 'closed');
    },
  });
  readonly #pools = [this.#unproven, this.#accepted, this.#acceptedForUsers, this.#dialled, this.#dialledForUsers];
  #connections = 0;

  constructor(
    private readonly localAddress: string | undefined,
    private readonly names: Names,
    private psk: Psk,
    private readonly listener: StreamsListener,
  ) {}

  get count(): number {
    return this.#pools.reduce((sum, { size }) => sum + size, 0);
  }

  /** When a key is withdrawn, so is every stream that may have been opened with it. Members dial again at once. */
  secure(psk: Psk, isKeyWithdrawn: boolean): void {
    this.psk = psk;
    if (!isKeyWithdrawn) return;
    for (const { route } of [...this.#dialled.values(), ...this.#dialledForUsers.values()])
      this.listener.ended(route, 'unreachable');
    for (const connection of [...this.#unproven.values(), ...this.#accepted.values()]) connection.close();
    for (const pool of this.#pools) pool.clear();
  }

  send(route: Route, payload: Uint8Array): void {
    if (route.connection !== undefined) {
      // The quorum answers a stream's first message before that has counted as its proof.
      const id = route.connection;
      (this.#accepted.get(id) ?? this.#acceptedForUsers.get(id) ?? this.#unproven.peek(id))?.write(payload);
    } else {
      const { connection, idleTimer } = this.#poolOf(route).get(streamKey(route)) ?? this.#dial(route);
      idleTimer.refresh();
      connection.write(payload);
    }
  }

  close(route: Route): void {
    if (route.connection === undefined) this.#dialledForUsers.delete(streamKey(route));
    else this.#acceptedForUsers.delete(route.connection);
  }

  accept(socket: Socket): void {
    const id = ++this.#connections;
    const addr = sourceOf(socket.remoteAddress ?? 'unknown', socket.remotePort ?? 0);
    const connection = new Connection(socket, 'server', this.psk, {
      received: (payload) => {
        const isForUsers = this.listener.received(payload, { via: 'stream', addr, connection: id });
        this.#unproven.delete(id);
        (isForUsers ? this.#acceptedForUsers : this.#accepted).set(id, connection);
      },
      dropped: (cause) => this.listener.dropped(cause, addr),
      ended: () => this.#unproven.delete(id) || this.#accepted.delete(id) || this.#acceptedForUsers.delete(id),
    });
    this.#unproven.set(id, connection);
  }

  #dial(route: Route): Dialled {
    const { addr } = route;
    const key = streamKey(route);
    const pool = this.#poolOf(route);
    const { host, port } = parseAddress(addr) as Address;
    const socket = new Socket();
    let localPort: number | undefined;
    socket.once('connect', () => {
      localPort = socket.localPort;
    });
    const isUp = (other: string): boolean | undefined => this.#dialled.peek(other)?.connection.hasHeard;
    const onIdle = (): unknown => (isKept(route, this.kept, isUp) ? idleTimer.refresh() : pool.delete(key));
    const idleTimer = setTimeout(onIdle, STREAM_IDLE_MS);
    const connection = new Connection(socket, 'client', this.psk, {
      received: (payload) => {
        idleTimer.refresh();
        this.listener.received(payload, { ...route, localPort });
      },
      dropped: (cause) => this.listener.dropped(cause, addr),
      ended: (end) => {
        pool.delete(key);
        this.listener.ended(route, end);
      },
    });
    const dialled = { route, connection, idleTimer };
    pool.set(key, dialled);
    this.names.first(host, (ip) => {
      if (!ip) socket.destroy(new Error(`${host} does not resolve`));
      // From the bound address, so that a node on loopback cannot leave it.
      else if (!socket.destroyed) socket.connect({ host: ip, port, localAddress: this.localAddress });
    });
    return dialled;
  }

  #poolOf({ traffic }: Route): LRUCache<string, Dialled> {
    return traffic === 'messages' ? this.#dialledForUsers : this.#dialled;
  }

  #dialledPool(max: number): LRUCache<string, Dialled> {
    return new LRUCache({
      max,
      dispose: ({ route, connection, idleTimer }, _, reason) => {
        // Broadcasts to a large cluster go through streams faster than TIME_WAIT gives the host's ports back.
        if (route.traffic === 'messages') connection.reset();
        else connection.close();
        clearTimeout(idleTimer);
        if (reason === 'evict') this.listener.ended(route, 'unreachable');
      },
    });
  }

  #acceptedPool(max: number): LRUCache<number, Connection> {
    return new LRUCache({
      max,
      dispose: (connection, _, reason) => {
        if (reason !== 'evict') return;
        connection.close();
        this.listener.dropped('overloaded', 'many connections');
      },
    });
  }
}
