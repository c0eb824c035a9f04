import { type MessagePort, workerData } from 'node:worker_threads';
import { expose } from 'comlink';
import type { Address } from '../../protocol/address.js';
import { type Outcome, outcomeOf } from '../../protocol/errors.js';
import type { MembershipEffect, MembershipInput } from '../../protocol/membership/io.js';
import { Channel } from '../channel.js';
import { endpointOf } from '../endpoint.js';
import { bindSockets } from './sockets.js';
import { type Traffic, Transport } from './transport.js';

export type NetworkOrder = Extract<MembershipEffect, { type: 'send' | 'keep' | 'resolve' }>;

/** Owns the port and the keys. It decodes, checks and hands on, and holds no table. */
export class NetworkActor {
  readonly #membership = new Channel<NetworkOrder, MembershipInput>((order) => this.#carryOut(order));
  readonly #resolving = new Set<string>();
  #transport: Transport | undefined;

  /** Answers with the address that was bound. */
  start(bind: Address, keys: readonly string[]): Promise<Outcome<Address>> {
    return outcomeOf(async () => {
      const sockets = await bindSockets(bind);
      this.#transport = new Transport(sockets, keys, {
        received: (message, route, bytes) => this.#membership.post({ type: 'received', message, route }, bytes),
        refused: (cause, addr) => this.#membership.postLatest(cause, { type: 'refused', cause, addr }),
        streamEnded: (addr, end) => this.#membership.post({ type: 'streamEnded', addr, end }),
      });
      return { host: sockets.host, port: sockets.port };
    });
  }

  attachMembership(port: MessagePort): void {
    this.#membership.attach(port);
  }

  setKeys(keys: readonly string[]): void {
    this.#transport?.setKeys(keys);
  }

  traffic(): Traffic | undefined {
    return this.#transport?.traffic;
  }

  #carryOut(order: NetworkOrder): void {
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

expose(new NetworkActor(), endpointOf(workerData));
