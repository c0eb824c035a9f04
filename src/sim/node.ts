import type { Failure, Outcome } from '../protocol/errors.js';
import {
  BLANK_STATE,
  type MembershipCommand,
  type MembershipEffect,
  type MembershipEvent,
  type MembershipInput,
  type SavedState,
} from '../protocol/membership/io.js';
import type { Member } from '../protocol/membership/listing.js';
import { Membership } from '../protocol/membership/membership.js';
import { phiOfEach } from '../protocol/membership/phi.js';
import type { Tags } from '../protocol/membership/record.js';
import type { MembershipSettings } from '../protocol/membership/settings.js';
import type { Message, Route, StreamEnd } from '../protocol/network.js';
import type { Random } from '../protocol/random.js';
import type { Warning } from '../protocol/runtime.js';
import type { Body } from '../wire/codec.js';
import type { Clock } from './clock.js';
import type { Endpoint, Network, Port } from './network.js';
import { Driver, Process } from './process.js';

/** What outlasts a process. */
export class Disk {
  state: SavedState = BLANK_STATE;
}

export interface NodeSpec {
  readonly id: string;
  readonly host: string;
  readonly addr: string;
  readonly advertise: string;
  readonly cluster: string;
  readonly seeds: readonly string[];
  readonly tags: Tags;
  readonly settings: MembershipSettings;
  /** 0.01 is a clock that runs 1% fast. */
  readonly drift: number;
  readonly disk: Disk;
}

export type NodeEvent = MembershipEvent | Warning;

/** What a node needs of the cluster around it. */
export interface World {
  readonly clock: Clock;
  readonly network: Network;
  readonly random: Random;
  resolve(seed: string): readonly string[];
  observe(node: SimNode, event: NodeEvent): void;
}

/** Where the answer to a command will be, once it has come. */
export interface Call {
  outcome?: Outcome;
}

const THREAD_HOP_MS = 0.2;

/** One boot instance: the production machine, with its effects carried out on the virtual clock, network and disk. */
export class SimNode implements Endpoint {
  readonly host: string;
  readonly addr: string;
  readonly boot: number;
  readonly process: Process;
  readonly port: Port;
  readonly membership: Membership;
  /** Why it stopped itself, if it did. */
  failure: Failure | undefined;
  readonly #world: World;
  readonly #driver: Driver<MembershipInput, MembershipEffect>;
  readonly #calls = new Map<number, Call>();
  #tickets = 0;

  constructor(
    world: World,
    readonly spec: NodeSpec,
  ) {
    const { clock, network, random } = world;
    this.#world = world;
    this.host = spec.host;
    this.addr = spec.addr;
    this.boot = Math.floor(random() * 2 ** 32);
    this.process = new Process(clock, random() * 1e9, spec.drift);
    this.port = network.bind(this);
    const { nowMs } = this.process;
    const options = {
      ...spec,
      addr: spec.advertise,
      boot: this.boot,
      ready: true,
      saved: spec.disk.state,
      startedAtMs: nowMs,
    };
    this.membership = new Membership(options, random, nowMs);
    this.#driver = new Driver(this.process, this.membership, (effect) => this.#perform(effect));
  }

  get id(): string {
    return this.spec.id;
  }

  get isUp(): boolean {
    return this.process.state !== 'ended';
  }

  begin(): void {
    this.#driver.step({ type: 'tick' });
  }

  members(): Member[] {
    return this.membership.members(this.process.nowMs);
  }

  ask(command: MembershipCommand): Call {
    const call: Call = {};
    const ticket = ++this.#tickets;
    this.#calls.set(ticket, call);
    this.#feed({ type: 'command', ticket, command });
    return call;
  }

  receive(message: Message<Body>, route: Route): void {
    this.#feed({ type: 'received', message, route }, route.via === 'datagram' ? 'datagram' : undefined);
  }

  streamEnded(addr: string, end: StreamEnd): void {
    this.#feed({ type: 'streamEnded', addr, end });
  }

  end(isHostLost: boolean): void {
    if (!this.isUp) return;
    this.process.end();
    this.#world.network.unbind(this.port, isHostLost);
  }

  #feed(input: MembershipInput, kind?: 'datagram'): void {
    this.process.run(() => this.#driver.step(input), kind);
  }

  #feedSoon(input: MembershipInput): void {
    this.#world.clock.after(THREAD_HOP_MS, () => this.#feed(input));
  }

  #perform(effect: MembershipEffect): void {
    switch (effect.type) {
      case 'send':
        this.#world.network.send(this.port, effect.route, effect.message);
        break;
      case 'keep':
        this.port.kept = effect.addrs;
        break;
      case 'resolve':
        this.#feedSoon({ type: 'resolved', seed: effect.seed, addrs: this.#world.resolve(effect.seed) });
        break;
      case 'assess':
        this.#feedSoon({ type: 'assessed', tick: effect.tick, phis: phiOfEach(effect.figures) });
        break;
      case 'persist':
        this.spec.disk.state = effect.state;
        break;
      case 'emit':
        this.#world.observe(this, effect.event);
        break;
      case 'answer':
        (this.#calls.get(effect.ticket) as Call).outcome = effect.outcome;
        this.#calls.delete(effect.ticket);
        break;
      case 'halt':
        this.failure = effect.failure;
        this.end(false);
        break;
    }
  }
}
