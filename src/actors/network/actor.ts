import { type MessagePort, workerData } from 'node:worker_threads';
import { expose } from 'comlink';
import type { Address } from '../../protocol/core/address.js';
import { type Outcome, outcomeOf } from '../../protocol/core/errors.js';
import type { Message, Received, Route, Send } from '../../protocol/core/network.js';
import type { MembershipEffect, MembershipInput } from '../../protocol/membership/io.js';
import type { Body, QuorumBody } from '../../wire/codec.js';
import { Channel } from '../runtime/channel.js';
import { endpointOf } from '../runtime/endpoint.js';
import { collectGarbageRegularly } from '../runtime/garbage.js';
import { bindSockets } from './sockets.js';
import { type Traffic, Transport } from './transport.js';
import { loadUserTimeout } from './user-timeout.js';

export type NetworkOrder = Extract<MembershipEffect, { type: 'send' | 'keep' | 'resolve' }>;

/** Owns the port and the keys. It decodes, checks and hands on, and holds no table. */
export class NetworkActor {
  readonly #membership = new Channel<NetworkOrder, MembershipInput>((order) => this.#carryOut(order));
  #quorum: Channel<Send<QuorumBody>, Received<QuorumBody>> | undefined;
  readonly #resolving = new Set<string>();
  #transport: Transport | undefined;

  /** Answers with the address that was bound. */
  start(bind: Address, keys: readonly string[]): Promise<Outcome<Address>> {
    return outcomeOf(async () => {
      loadUserTimeout();
      const sockets = await bindSockets(bind);
      this.#transport = new Transport(sockets, keys, {
        received: (message, route, bytes) => this.#handOn(message, route, bytes),
        refused: (cause, addr) => this.#membership.postLatest(cause, { type: 'refused', cause, addr }),
        streamEnded: (route, end) => this.#membership.post({ type: 'streamEnded', route, end }),
      });
      return { host: sockets.host, port: sockets.port };
    });
  }

  attachMembership(port: MessagePort): void {
    this.#membership.attach(port);
  }

  attachQuorum(port: MessagePort): void {
    this.#quorum ??= new Channel((order) => this.#carryOut(order));
    this.#quorum.attach(port);
  }

  setKeys(keys: readonly string[]): void {
    this.#transport?.setKeys(keys);
  }

  traffic(): Traffic | undefined {
    return this.#transport?.traffic;
  }

  #handOn({ body, ...header }: Message<Body>, route: Route, bytes: number): boolean {
    const type = 'received';
    if (body.type !== 'quorum') return this.#membership.post({ type, message: { ...header, body }, route }, bytes);
    return this.#quorum?.post({ type, message: { ...header, body }, route }, bytes) ?? true;
  }

  #carryOut(order: NetworkOrder | Send<QuorumBody>): void {
    if (order.type === 'send') this.#transport?.send(order.route, order.message);
    else if (order.type === 'keep') this.#transport?.keep(order.addrs);
    else void this.#resolve(order.seed);
  }

  async #resolve(seed: string): Promise<void> {
    if (this.#resolving.has(seed)) return;
    this.#resolving.add(seed);
    const addrs = (await this.#transport?.resolve(seed)) ?? [];
    this.#resolving.delete(seed);
    this.#membership.post({ type: 'resolved', seed, addrs });
  }
}

collectGarbageRegularly();
expose(new NetworkActor(), endpointOf(workerData));
