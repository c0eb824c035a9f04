import type { Failure } from '../protocol/core/errors.js';
import type { Message, Route, StreamEnd } from '../protocol/core/network.js';
import type { Random } from '../protocol/core/random.js';
import type { Warning } from '../protocol/core/runtime.js';
import type { Facts } from '../protocol/diagnostics/messages.js';
import type {
  MembershipCommand,
  MembershipEffect,
  MembershipEvent,
  MembershipInput,
} from '../protocol/membership/io.js';
import { LEAVE_LINGER_MS } from '../protocol/membership/io.js';
import { Membership } from '../protocol/membership/membership.js';
import { viewUpdateOf } from '../protocol/membership/view/feed.js';
import type { Member } from '../protocol/membership/view/listing.js';
import { phiOfEach } from '../protocol/membership/view/phi.js';
import type { Tags } from '../protocol/membership/view/record.js';
import type { MembershipSettings } from '../protocol/membership/view/settings.js';
import type { QuorumEvent } from '../protocol/quorum/io.js';
import type { QuorumPayload } from '../protocol/quorum/messages.js';
import type { RaftSettings } from '../protocol/quorum/settings.js';
import type { Body } from '../wire/codec.js';
import { unpack } from '../wire/quorum-codec.js';
import { type Call, Calls } from './calls.js';
import type { Clock } from './clock.js';
import type { Disk } from './disk.js';
import { Driver, THREAD_HOP_MS } from './driver.js';
import type { Endpoint, Network, Port } from './network.js';
import { Process } from './process.js';
import { SimQuorum } from './quorum-node.js';

const WALL_CLOCK_AT_START_MS = Date.UTC(2030, 0);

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
  readonly facts: Facts;
  readonly disk: Disk;
  readonly quorum: RaftSettings | undefined;
}

export type NodeEvent = MembershipEvent | QuorumEvent | Warning;

/** What a node needs of the cluster around it. */
export interface World {
  readonly clock: Clock;
  readonly network: Network;
  readonly random: Random;
  resolve(seed: string): readonly string[];
  observe(node: SimNode, event: NodeEvent): void;
  sent(node: SimNode, message: Message<QuorumPayload>): void;
  stepped(node: SimNode): void;
}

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
  readonly #calls = new Calls();
  readonly #quorum: SimQuorum | undefined;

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
      stuckAfterMs: Number.POSITIVE_INFINITY,
      saved: spec.disk.state,
      startedAtMs: nowMs,
    };
    this.membership = new Membership(options, random, nowMs);
    this.#driver = new Driver(this.process, this.membership, (effect) => this.#perform(effect));
    this.#quorum = spec.quorum && new SimQuorum(world, this, spec.quorum);
  }

  get quorum(): SimQuorum {
    if (!this.#quorum) throw new Error(`${this.host} has no quorum`);
    return this.#quorum;
  }

  get id(): string {
    return this.spec.id;
  }

  get wallClockMs(): number {
    return WALL_CLOCK_AT_START_MS + this.#world.clock.nowMs;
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
    return this.#calls.open((ticket) => this.#feed({ type: 'command', ticket, command }));
  }

  receive(message: Message<Body>, route: Route): void {
    const { body } = message;
    if (body.type === 'quorum') {
      const unpacked = unpack({ ...message, body });
      if (!unpacked) throw new Error('A quorum payload did not survive the codec');
      this.#quorum?.feed({ type: 'received', message: unpacked, route });
    } else {
      this.#feed(
        { type: 'received', message: { ...message, body }, route },
        route.via === 'datagram' ? 'datagram' : undefined,
      );
    }
  }

  streamEnded(route: Route, end: StreamEnd): void {
    this.#feed({ type: 'streamEnded', route, end });
  }

  /** SIGTERM: it hands over what it leads, says goodbye, and ends. */
  stop(): void {
    const leave = (): void => {
      this.ask({ type: 'leave' });
      this.#world.clock.after(LEAVE_LINGER_MS, () => this.end(false));
    };
    if (this.#quorum) this.#quorum.ask({ type: 'retire' }, leave);
    else leave();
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
    const update = this.#quorum && viewUpdateOf(effect);
    if (update) this.#quorum?.feed(update);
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
        this.#calls.answer(effect);
        break;
      case 'halt':
        this.failure = effect.failure;
        this.end(false);
        break;
    }
  }
}
