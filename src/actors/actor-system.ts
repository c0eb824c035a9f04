import { randomInt } from 'node:crypto';
import type { Config } from '../config/config.js';
import { factsOf } from '../config/facts.js';
import type { QuorumConfig } from '../config/quorum-settings.js';
import { type Address, formatAddress, parseAddress } from '../protocol/core/address.js';
import { ForgeError, unwrap } from '../protocol/core/errors.js';
import type { Answer, Warning } from '../protocol/core/runtime.js';
import type { MembershipCommand, MembershipEvent, MembershipOptions, SavedState } from '../protocol/membership/io.js';
import type { QuorumCommand, QuorumEvent } from '../protocol/quorum/io.js';
import type { TokenSource } from '../protocol/quorum/succession.js';
import type { MembershipActor, MembershipReport } from './membership/actor.js';
import { startHostPulse } from './membership/host-pulse.js';
import type { NetworkActor } from './network/actor.js';
import type { QuorumActor, QuorumReport } from './quorum/options.js';
import { Line } from './runtime/line.js';
import { Supervised } from './runtime/supervised.js';
import type { Thread } from './runtime/thread.js';
import { Wiring } from './runtime/wiring.js';

export interface SupervisorListener {
  event(event: MembershipEvent | QuorumEvent | Warning): void;
  persist(state: SavedState): void;
  /** The table went with its actor. The next one announces every member anew. */
  viewLost(): void;
  tokenSource(source: TokenSource): void;
  halt(error: ForgeError): void;
}

/** Starts the actors, wires them to each other directly, and restarts any that crashes. It carries no traffic. */
export class Supervisor {
  readonly network: Supervised<NetworkActor>;
  readonly membership: Supervised<MembershipActor>;
  readonly quorum: Supervised<QuorumActor> | undefined;
  readonly #listener: SupervisorListener;
  readonly #membershipLine = new Line<MembershipCommand, MembershipReport>((report) => this.#take(report));
  readonly #quorumLine = new Line<QuorumCommand, QuorumReport>((report) => this.#take(report));
  readonly #wiring = new Wiring();
  readonly #hostPulse: ReturnType<typeof startHostPulse>;
  #isAlone = false;
  #bind: Address;
  #keys: readonly string[];
  /** Kept current, so that a restarted actor goes on where the last one stopped. */
  #options: MembershipOptions;

  constructor(config: Config, saved: SavedState, listener: SupervisorListener) {
    const { cluster, id, tags, seeds, advertise = '', membership: settings } = config;
    this.#listener = listener;
    this.#bind = config.bind;
    this.#keys = config.keys;
    this.#hostPulse = startHostPulse(config.stuckAfterMs);
    this.#options = {
      cluster,
      id,
      boot: randomInt(2 ** 32),
      addr: advertise,
      tags,
      ready: true,
      facts: factsOf(config),
      stuckAfterMs: config.stuckAfterMs,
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
        this.#membershipLine.drop(error);
        listener.viewLost();
      },
    );
    const { quorum, dataDir } = config;
    this.quorum =
      quorum &&
      this.#supervise(
        quorum.backEnd,
        (thread) => this.#setUpQuorum(thread, quorum, dataDir),
        (error) => this.#quorumLine.drop(error),
      );
  }

  /** Where peers dial this node. */
  get addr(): string {
    return this.#options.addr;
  }

  get isAlone(): boolean {
    return this.#isAlone;
  }

  /** All that can fail for a reason outside the node. No peer hears of it yet. */
  async prepare(): Promise<void> {
    await this.network.start();
    await this.quorum?.start();
  }

  async begin(): Promise<void> {
    await this.membership.start();
  }

  async ask<Value = void>(command: MembershipCommand): Promise<Value> {
    if (this.membership.outage) throw this.membership.outage;
    const value = await this.#membershipLine.ask<Value>(command);
    const { type, ...change } = command;
    if (type === 'setSeeds' || type === 'setReady' || type === 'setFacts')
      this.#options = { ...this.#options, ...change };
    return value;
  }

  askQuorum<Value>(command: QuorumCommand): Promise<Value> {
    return this.quorum?.outage ? Promise.reject(this.quorum.outage) : this.#quorumLine.ask(command);
  }

  async setKeys(config: Config): Promise<void> {
    this.#keys = config.keys;
    await this.network.call((network) => network.setKeys(config.keys));
    await this.ask({ type: 'setFacts', facts: factsOf(config) });
  }

  async stop(reason: ForgeError): Promise<void> {
    this.#hostPulse.stop();
    for (const line of [this.#membershipLine, this.#quorumLine]) line.drop(reason);
    await Promise.all([this.membership.stop(reason), this.network.stop(reason), this.quorum?.stop(reason)]);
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
      gaveUp: (error) => {
        onCrash?.(error);
        this.#listener.halt(error);
      },
    });
  }

  async #setUpNetwork(thread: Thread<NetworkActor>): Promise<void> {
    this.#bind = unwrap(await thread.call((network) => network.start(this.#bind, this.#keys)));
    const advertised = parseAddress(this.addr, 0) ?? this.#bind;
    this.#options = {
      ...this.#options,
      addr: formatAddress({ ...advertised, port: advertised.port || this.#bind.port }),
    };
    await this.#connect(thread);
  }

  async #setUpMembership(thread: Thread<MembershipActor>): Promise<void> {
    const hasQuorum = this.quorum !== undefined;
    await this.#membershipLine.open((port) =>
      thread.call((actor) => actor.start(this.#options, hasQuorum, this.#hostPulse.pulse, port)),
    );
    await this.#connect(thread);
  }

  async #setUpQuorum(thread: Thread<QuorumActor>, config: QuorumConfig, dataDir: string | undefined): Promise<void> {
    const { cluster, id, boot } = this.#options;
    await this.#quorumLine.open(async (port) =>
      unwrap(await thread.call((actor) => actor.start({ cluster, id, boot, config, dataDir }, port))),
    );
    await this.#connect(thread);
  }

  #connect(started: object): Promise<void> {
    return this.#wiring.connect(started, this.network.thread, this.membership.thread, this.quorum?.thread);
  }

  #take(report: Exclude<MembershipReport | QuorumReport, Answer>): void {
    switch (report.type) {
      case 'emit':
        if (report.event.event === 'member' && report.event.id === this.#options.id) {
          this.#options = { ...this.#options, tags: report.event.tags };
        }
        this.#listener.event(report.event);
        break;
      case 'persist':
        this.#options = { ...this.#options, saved: report.state };
        this.#listener.persist(report.state);
        break;
      case 'tokenSource':
        this.#listener.tokenSource({ origin: report.origin, generation: report.generation });
        break;
      case 'alone':
        this.#isAlone = report.isAlone;
        break;
      case 'halt':
        this.#listener.halt(ForgeError.from(report.failure));
        break;
      case 'overflow':
        this.#listener.event({
          event: 'warning',
          code: 'EVENTS_DROPPED',
          message: 'Events were dropped while the main thread was busy. The latest for each member follows.',
        });
    }
  }
}
