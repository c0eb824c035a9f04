import type { Address } from '../../protocol/core/address.js';
import type { Received } from '../../protocol/core/network.js';
import { type CallOf, dispatch, type Handlers, type Reply } from '../../protocol/core/operations.js';
import type { MembershipInput } from '../../protocol/membership/io.js';
import type { Body } from '../../wire/codec.js';
import { Channel } from '../runtime/channel.js';
import { systemClock } from '../runtime/clocks.js';
import guard from '../runtime/guard.cjs';
import type { Actor, Clock, Port } from '../runtime/platform.js';
import type { Checkpoint } from '../runtime/supervisor.js';
import type { NETWORK_OPERATIONS } from './operations.js';
import { type NetworkOrder, queueOf, readerOf } from './routing.js';
import { bindSockets } from './sockets.js';
import { Transport, type TransportListener } from './transport.js';
import { loadUserTimeout } from './user-timeout.js';

export interface NetworkOptions {
  readonly bind: Address;
  readonly keys: readonly string[];
}

type NetworkCall = CallOf<typeof NETWORK_OPERATIONS>;
type Host = Channel<never, Checkpoint<NetworkOptions>>;
type Link = Channel<NetworkOrder, Received<Body> | MembershipInput>;
type Open = (listener: TransportListener) => Pick<Transport, keyof Transport>;

/** Owns the port and the keys. It decodes, checks and hands on, and holds no table. */
export class NetworkActor implements Actor<NetworkCall> {
  readonly #transport: ReturnType<Open>;
  readonly #handlers: Handlers<typeof NETWORK_OPERATIONS, 'network'>;
  readonly #links = new Map<string, Link>();
  /** Made at once, so that what arrives before that actor has started waits for it. */
  readonly #membership: Link;
  readonly #resolving = new Set<string>();

  constructor(
    private readonly clock: Clock,
    open: Open,
  ) {
    this.#membership = this.#linkTo('membership');
    this.#transport = open({
      received: (message, route, bytes) =>
        this.#links
          .get(readerOf(message.body))
          ?.post({ type: 'received', message, route }, bytes, queueOf(message.body)) ?? true,
      dropped: (cause, addr) => this.#membership.postLatest(cause, { type: 'dropped', cause, addr }),
      streamEnded: (route, end) => this.#membership.post({ type: 'streamEnded', route, end }),
    });
    this.#handlers = {
      traffic: () => this.#transport.traffic,
      setKeys: ({ keys }) => this.#transport.setKeys(keys),
    };
  }

  handle(call: NetworkCall, reply: Reply): void {
    dispatch(this.#handlers, call, reply);
  }

  attach(peer: string, port: Port): void {
    this.#linkTo(peer).attach(port);
  }

  #linkTo(peer: string): Link {
    const link = this.#links.get(peer) ?? new Channel(this.clock, (order: NetworkOrder) => this.#carryOut(order));
    this.#links.set(peer, link);
    return link;
  }

  #carryOut(order: NetworkOrder): void {
    if (order.type === 'send') this.#transport.send(order.route, order.message);
    else if (order.type === 'keep') this.#transport.keep(order.addrs);
    else if (!this.#resolving.has(order.seed)) this.#resolve(order.seed);
  }

  #resolve(seed: string): void {
    this.#resolving.add(seed);
    this.#transport.resolve(seed, (addrs) => {
      this.#resolving.delete(seed);
      this.#membership.post({ type: 'resolved', seed, addrs });
    });
  }
}

export default async function start({ bind, keys }: NetworkOptions, host: Host): Promise<NetworkActor> {
  guard.uninterrupted(loadUserTimeout);
  const sockets = await bindSockets(bind);
  host.postLatest('bind', { type: 'checkpoint', options: { bind: { host: sockets.host, port: sockets.port } } });
  return new NetworkActor(systemClock, (listener) => new Transport(sockets, keys, listener));
}
