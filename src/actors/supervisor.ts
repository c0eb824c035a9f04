import { randomInt } from 'node:crypto';
import { MessageChannel } from 'node:worker_threads';
import { transfer } from 'comlink';
import type { Config } from '../config/config.js';
import { type Address, formatAddress, parseAddress } from '../protocol/address.js';
import { ForgeError, unwrap } from '../protocol/errors.js';
import type { MembershipCommand, MembershipEvent, MembershipInput, SavedState } from '../protocol/membership/io.js';
import type { MembershipOptions } from '../protocol/membership/membership.js';
import type { Warning } from '../protocol/runtime.js';
import { Channel } from './channel.js';
import type { MembershipActor, MembershipReport } from './membership/actor.js';
import type { NetworkActor } from './network/actor.js';
import { Supervised } from './supervised.js';
import type { Thread } from './thread.js';
import { Tickets } from './tickets.js';

export interface SupervisorListener {
  event(event: MembershipEvent | Warning): void;
  persist(state: SavedState): void;
  halt(error: ForgeError): void;
}

/** Starts the actors, wires them to each other directly, and restarts any that crashes. It carries no traffic. */
export class Supervisor {
  readonly network: Supervised<NetworkActor>;
  readonly membership: Supervised<MembershipActor>;
  readonly #listener: SupervisorListener;
  readonly #tickets = new Tickets();
  readonly #channel = new Channel<MembershipReport, MembershipInput>((report) => this.#take(report));
  readonly #started = new WeakSet<object>();
  #bind: Address;
  #keys: readonly string[];
  /** Kept current, so that a restarted actor goes on where the last one stopped. */
  #options: MembershipOptions;

  constructor(config: Config, saved: SavedState, listener: SupervisorListener) {
    const { cluster, id, tags, seeds, advertise = '', membership: settings } = config;
    this.#listener = listener;
    this.#bind = config.bind;
    this.#keys = config.keys;
    this.#options = {
      cluster,
      id,
      boot: randomInt(2 ** 32),
      addr: advertise,
      tags,
      ready: true,
      seeds,
      settings,
      saved,
      startedAtMs: performance.now(),
    };
    this.network = this.#supervise('network', (thread) => this.#setUpNetwork(thread));
    this.membership = this.#supervise(
      'membership',
      (thread) => this.#setUpMembership(thread),
      (error) => {
        this.#channel.reset();
        this.#tickets.failAll(error);
      },
    );
  }

  /** Where peers dial this node. */
  get addr(): string {
    return this.#options.addr;
  }

  async bind(): Promise<void> {
    await this.network.start();
  }

  async begin(): Promise<void> {
    await this.membership.start();
  }

  ask<Value = void>(command: MembershipCommand): Promise<Value> {
    if (command.type === 'setSeeds') this.#options = { ...this.#options, seeds: command.seeds };
    return this.#tickets.issue((ticket) => this.#channel.postLatest(ticket, { type: 'command', ticket, command }));
  }

  async setKeys(keys: readonly string[]): Promise<void> {
    this.#keys = keys;
    await this.network.call((network) => network.setKeys(keys));
  }

  async stop(reason: ForgeError): Promise<void> {
    this.#tickets.failAll(reason);
    this.#channel.close();
    await Promise.all([this.membership.stop(reason), this.network.stop(reason)]);
  }

  #supervise<Api>(
    name: string,
    setUp: (thread: Thread<Api>) => Promise<void>,
    onCrash?: (error: ForgeError) => void,
  ): Supervised<Api> {
    return new Supervised(name, {
      setUp,
      crashed: (error) => {
        onCrash?.(error);
        this.#listener.event({
          event: 'warning',
          code: 'ACTOR_RESTARTED',
          message: `${error.message} It is being restarted.`,
        });
      },
      gaveUp: (error) => this.#listener.halt(error),
    });
  }

  async #setUpNetwork(thread: Thread<NetworkActor>): Promise<void> {
    this.#bind = unwrap(await thread.call((network) => network.start(this.#bind, this.#keys)));
    const advertised = parseAddress(this.addr, 0) ?? this.#bind;
    this.#options = {
      ...this.#options,
      addr: formatAddress({ ...advertised, port: advertised.port || this.#bind.port }),
    };
    this.#started.add(thread);
    await this.#connect();
  }

  async #setUpMembership(thread: Thread<MembershipActor>): Promise<void> {
    const { port1, port2 } = new MessageChannel();
    await thread.call((membership) => membership.start(this.#options, transfer(port2, [port2])));
    this.#channel.attach(port1);
    this.#started.add(thread);
    await this.#connect();
  }

  /** Whichever of two actors starts last connects them. If one dies meanwhile, its restart does so again. */
  async #connect(): Promise<void> {
    const [network, membership] = [this.network.thread, this.membership.thread];
    if (!this.#started.has(network) || !this.#started.has(membership)) return;
    const { port1, port2 } = new MessageChannel();
    await Promise.allSettled([
      network.call((actor) => actor.attachMembership(transfer(port1, [port1]))),
      membership.call((actor) => actor.attachNetwork(transfer(port2, [port2]))),
    ]);
  }

  #take(report: MembershipReport): void {
    switch (report.type) {
      case 'emit':
        if (report.event.event === 'member' && report.event.id === this.#options.id) {
          this.#options = { ...this.#options, tags: report.event.tags, ready: report.event.ready };
        }
        this.#listener.event(report.event);
        break;
      case 'persist':
        this.#options = { ...this.#options, saved: report.state };
        this.#listener.persist(report.state);
        break;
      case 'answer':
        this.#tickets.answer(report);
        break;
      case 'halt':
        this.#listener.halt(ForgeError.from(report.failure));
        break;
      case 'overflow':
        this.#listener.event({
          event: 'warning',
          code: 'EVENTS_DROPPED',
          message: 'Events were dropped while the main thread was busy. Call members() for the current view.',
        });
    }
  }
}
