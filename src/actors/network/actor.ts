import type { Address } from '../../protocol/core/address.js';
import type { Message, Received, Route } from '../../protocol/core/network.js';
import { type CallOf, dispatch, type Handlers, type Reply } from '../../protocol/core/operations.js';
import type { MembershipInput } from '../../protocol/membership/io.js';
import type { QuorumCall } from '../../protocol/quorum/operations.js';
import type { Body } from '../../wire/codec.js';
import type { PackedMessages, QuorumBody } from '../../wire/fixed-envelope.js';
import { type Crossing, type Flat, flatten, unflatten } from '../messaging/crossing.js';
import type { QuorumActor, QuorumLinks, QuorumReport, QuorumStart, StartQuorum } from '../quorum/actor.js';
import { Channel } from '../runtime/channel.js';
import { systemClock } from '../runtime/clocks.js';
import guard from '../runtime/guard.cjs';
import load from '../runtime/load.cjs';
import type { Actor, Clock, Port } from '../runtime/platform.js';
import type { Checkpoint } from '../runtime/supervisor.js';
import type { NETWORK_OPERATIONS } from './operations.js';
import { type NetworkOrder, queueOf } from './routing.js';
import { bindSockets } from './sockets.js';
import { Transport, type TransportListener } from './transport.js';
import { loadUserTimeout } from './user-timeout.js';

export interface NetworkOptions {
  readonly bind: Address;
  readonly keys: readonly string[];
  readonly quorum?: QuorumStart;
}

type NetworkCall = CallOf<typeof NETWORK_OPERATIONS>;
type Host = Channel<never, Checkpoint<NetworkOptions> | QuorumReport>;
type Open = (listener: TransportListener) => Pick<Transport, keyof Transport>;

/** Owns the port and the keys. It decodes, checks and hands on: to the membership actor, its quorum, or the router. */
export class NetworkActor implements Actor<NetworkCall | QuorumCall> {
  quorum: QuorumActor | undefined;
  readonly #transport: ReturnType<Open>;
  readonly #handlers: Handlers<typeof NETWORK_OPERATIONS, 'network'>;
  /** Made at once, so that what arrives before that actor has started waits for it. */
  readonly #membership: Channel<NetworkOrder, Received<Body> | MembershipInput>;
  readonly #resolving = new Set<string>();
  #router: Port | undefined;
  #forRouter: Flat = [];

  constructor(
    private readonly clock: Clock,
    open: Open,
  ) {
    this.#membership = new Channel(clock, (order) => this.#carryOut(order));
    this.#transport = open({
      received: (message, route, bytes) => this.#handOn(message, route, bytes),
      dropped: (cause, addr) => this.#membership.postLatest(cause, { type: 'dropped', cause, addr }),
      streamEnded: (route, end) => {
        if (route.traffic === 'messages') return this.#toRouter({ type: 'streamEnded', route, end });
        this.#membership.post({ type: 'streamEnded', route, end });
        // Later, since a stream can end in the midst of a step that writes to it.
        if (route.traffic === 'consensus') clock.soon(() => this.quorum?.observe({ type: 'streamEnded', route, end }));
      },
    });
    this.#handlers = {
      traffic: () => this.#transport.traffic,
      setKeys: ({ keys }) => this.#transport.setKeys(keys),
    };
  }

  linksTo(host: QuorumLinks['host']): QuorumLinks {
    return {
      host,
      send: (route, message) => this.#transport.send(route, message),
      introduce: (introduction) => this.#membership.postLatest(introduction.type, introduction),
    };
  }

  handle(call: NetworkCall | QuorumCall, reply: Reply): void {
    if (call.type in this.#handlers) dispatch(this.#handlers, call as NetworkCall, reply);
    else this.quorum?.handle(call as QuorumCall, reply);
  }

  attach(port: Port, to: string): void {
    if (to === 'membership') return void this.#membership.attach(port);
    this.#router = port;
    const carryOut = (order: Crossing): void =>
      order.type === 'send' ? this.#transport.send(order.route, order.message) : this.#transport.close(order.route);
    port.on('message', (flat) => unflatten(flat as Flat, carryOut));
    this.#flush();
  }

  async close(): Promise<void> {
    await this.quorum?.close();
  }

  #handOn(message: Message<Body>, route: Route, bytes: number): boolean {
    const { cluster, from: id, body } = message;
    if (body.type === 'quorum')
      this.quorum?.receive({ type: 'received', message: message as Message<QuorumBody>, route });
    else if (body.type === 'messages') {
      if (route.via === 'stream')
        this.#toRouter({ type: 'received', message: message as Message<PackedMessages>, route });
    } else if (body.type === 'outdatedQuorum') this.quorum?.observe({ type: 'outdatedPeer', cluster, id });
    else return this.#membership.post({ type: 'received', message, route }, bytes, queueOf(body));
    return true;
  }

  /** All that one read has brought crosses in one message. */
  #toRouter(item: Crossing): void {
    const isFirst = this.#forRouter.length === 0;
    flatten(item, this.#forRouter);
    if (isFirst) this.clock.next(this.#flush);
  }

  readonly #flush = (): void => {
    const flat = this.#forRouter;
    if (!this.#router || flat.length === 0) return;
    this.#forRouter = [];
    this.#router.postMessage(flat);
  };

  #carryOut(order: NetworkOrder): void {
    if (order.type === 'send') this.#transport.send(order.route, order.message);
    else if (order.type === 'view') this.quorum?.observe(order);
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

export default async function start({ bind, keys, quorum }: NetworkOptions, host: Host): Promise<NetworkActor> {
  guard.uninterrupted(loadUserTimeout);
  const sockets = await bindSockets(bind);
  host.postLatest('bind', { type: 'checkpoint', options: { bind: { host: sockets.host, port: sockets.port } } });
  const actor = new NetworkActor(systemClock, (listener) => new Transport(sockets, keys, listener));
  if (quorum) {
    // Only a node with a quorum loads its code.
    const backEnd = await load<{ default: StartQuorum }>(`../quorum/${quorum.config.backEnd}/start.js`);
    actor.quorum = await backEnd.default(quorum, actor.linksTo(host));
  }
  return actor;
}
