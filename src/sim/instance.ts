import { type Assess, MembershipActor } from '../actors/membership/actor.js';
import { NetworkActor, type NetworkOptions } from '../actors/network/actor.js';
import type { Transport, TransportListener } from '../actors/network/transport.js';
import type { ActorListener, Platform } from '../actors/runtime/platform.js';
import type { Random } from '../protocol/core/random.js';
import { Membership } from '../protocol/membership/membership.js';
import { phiOfEach } from '../protocol/membership/view/phi.js';
import type { VirtualClock } from './clock.js';
import type { Network } from './network.js';
import type { Process } from './process.js';
import type { SimQuorumActor } from './quorum-actor.js';
import { between } from './seeded.js';
import type { SimStore } from './store.js';
import type { BoundPort } from './stream.js';
import { SimPort, SimThread, type ThreadSetup } from './thread.js';

/** What is around a simulated process. */
export interface Surroundings {
  readonly clock: VirtualClock;
  readonly network: Network;
  readonly random: Random;
  /** With one, the quorum is on it, and has no voters. */
  readonly store: SimStore | undefined;
  resolve(seed: string): readonly string[];
}

export type Role = 'network' | 'membership';

/** One process's production actors, on virtual threads and a virtual port. */
export class SimInstance {
  /** The latest run of each actor. */
  readonly threads = new Map<Role, SimThread>();
  port!: BoundPort;
  membership!: Membership;
  protected quorumActor: SimQuorumActor | undefined;
  /** Otherwise only a quorum's thread is a hop away, which spares an event for each packet. */
  protected hasHopsEverywhere = false;

  constructor(
    private readonly surroundings: Surroundings,
    readonly host: string,
    readonly addr: string,
    readonly boot: number,
    readonly process: Process,
  ) {}

  get platform(): Platform {
    const { random } = this.surroundings;
    return {
      clock: this.process,
      random,
      link: SimPort.pair,
      spawn: ({ name }, listener) => this.#spawn(name, listener),
    };
  }

  #spawn(name: string, listener: ActorListener<never>): SimThread {
    const role = name as Role;
    const creators: Record<Role, ThreadSetup['create']> = {
      network: ({ quorum }: NetworkOptions, thread, host) => {
        const actor = new NetworkActor(thread, (events) => this.#bind(thread, events));
        actor.quorum = quorum && this.quorumActor?.createActor(quorum as never, thread, actor.linksTo(host));
        return actor;
      },
      membership: (options, thread, host) => {
        this.membership = new Membership(options, this.surroundings.random, thread.nowMs);
        const assess: Assess = (figures, done) => thread.hop(() => done(phiOfEach(figures)));
        return new MembershipActor(thread, this.membership, host as never, assess, this.quorumActor !== undefined);
      },
    };
    // A node's first start is left out of what is measured.
    const loadMs = this.threads.has(role) ? between(this.surroundings.random, 20, 150) : 0;
    const hasHops = this.hasHopsEverywhere || (role === 'network' && this.quorumActor !== undefined);
    const thread = new SimThread({ process: this.process, listener, loadMs, hasHops, create: creators[role] });
    this.threads.set(role, thread);
    return thread;
  }

  #bind(thread: SimThread, events: TransportListener): Pick<Transport, keyof Transport> {
    const { network } = this.surroundings;
    const { host, addr, process } = this;
    const port = network.bind({
      host,
      addr,
      receive: (message, route) => process.run(() => thread.isAlive && events.received(message, route, 0), route.via),
      streamEnded: (route, end) => process.run(() => thread.isAlive && events.streamEnded(route, end)),
    });
    this.port = port;
    thread.onEnd = () => network.unbind(port, false);
    return {
      send: (route, message) => network.send(port, route, message),
      close: (route) => port.streamOf(route)?.close(port),
      keep: (kept) => Object.assign(port, { kept }),
      resolve: (seed, done) => thread.hop(() => done(this.surroundings.resolve(seed))),
      setKeys: () => undefined,
      get traffic(): never {
        throw new Error('The simulator counts traffic on its ports');
      },
    };
  }
}
