import { ActorSystem } from '../actors/actor-system.js';
import type { Attachment } from '../actors/messaging/router-actor.js';
import type { NodeEvent } from '../api/events.js';
import { OPERATIONS } from '../api/operations.js';
import { Sessions } from '../api/session/sessions.js';
import { type Address, parseAddress } from '../protocol/core/address.js';
import type { Failure, Outcome } from '../protocol/core/errors.js';
import type { Tags } from '../protocol/core/limits.js';
import type { Reply } from '../protocol/core/operations.js';
import type { Facts } from '../protocol/diagnostics/messages.js';
import type { MembershipCall } from '../protocol/membership/operations.js';
import type { Member } from '../protocol/membership/view/listing.js';
import type { MembershipSettings } from '../protocol/membership/view/settings.js';
import type { Packet } from '../protocol/messaging/packets.js';
import type { QuorumEffect } from '../protocol/quorum/io.js';
import type { QuorumCall } from '../protocol/quorum/operations.js';
import type { VoterSettings } from '../protocol/quorum/settings.js';
import type { RunnerNotice, Self } from '../protocol/work/io.js';
import type { Disk } from './disk.js';
import { SimHolder } from './holder.js';
import { SimInstance, type Surroundings } from './instance.js';
import { Process } from './process.js';
import { SimQuorum } from './quorum-node.js';

export const WALL_CLOCK_AT_START_MS = Date.UTC(2030, 0);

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
  /** How far ahead it is. It is the host's, so it outlasts a restart. */
  readonly wallClock: { errorMs: number };
  readonly facts: Facts;
  readonly disk: Disk;
  readonly quorum: VoterSettings | undefined;
}

/** What a node needs of the cluster around it. */
export interface World extends Surroundings {
  observe(node: SimNode, event: NodeEvent): void;
  stepped(node: SimNode, effects: readonly QuorumEffect[]): void;
}

/** One boot instance: the production actors and their supervision, on the virtual clock, network and disk. */
export class SimNode extends SimInstance {
  /** Why it stopped itself, if it did. */
  failure: Failure | undefined;
  /** Its kernel went with it, so the next process on its host can prove nothing about it. */
  isHostLost = false;
  self: Self;
  readonly sessions: Sessions;
  readonly onEnd = new Set<() => void>();
  readonly #actors: ActorSystem;
  readonly #quorum: SimQuorum | undefined;
  #isStopping = false;
  #application: { readonly holder: SimHolder; readonly link: Attachment } | undefined;

  constructor(
    private readonly world: World,
    readonly spec: NodeSpec,
    /** That of the process before it, if that was killed and its host stayed up. */
    deadSession?: string,
  ) {
    const { clock, random } = world;
    super(world, spec.host, spec.addr, Math.floor(random() * 2 ** 32), new Process(clock, random() * 1e9, spec.drift));
    this.self = { type: 'self', id: spec.id, ready: true, tags: spec.tags };
    this.#quorum = spec.quorum && new SimQuorum(this, random, world.store, (effects) => world.stepped(this, effects));
    this.quorumActor = this.#quorum;
    const self = { ...spec, addr: spec.advertise, boot: this.boot, ready: true, startedAtMs: this.process.nowMs };
    this.#actors = new ActorSystem(
      this.platform,
      {
        network: { bind: parseAddress(spec.addr) as Address, keys: [] },
        membership: { ...self, stuckAfterMs: Infinity, saved: spec.disk.state },
        quorum: spec.quorum && {
          config: { ...spec.quorum, backEnd: 'raft' },
          dataDir: undefined,
          deadSession,
          lastSource: spec.disk.tokens,
        },
      },
      {
        directory: { get: (id) => this.membership.table.get(id), values: () => this.membership.table.records() },
        event: (event) => this.report(event),
        persist: (state) => Object.assign(spec.disk, { state }),
        viewLost: () => this.members().map(({ id }) => id),
        tokenSource: (tokens) => Object.assign(spec.disk, { tokens }),
        leaseNotice: (notice) => this.#notify(notice),
        halt: (failure) => Object.assign(this, { failure }).end(false),
      },
    );
    this.sessions = new Sessions({
      clock: this.process,
      router: this.#actors.router,
      route: (call, reply) => this.ask(call as QuorumCall, reply),
      emit: (event) => world.observe(this, event),
    });
    if (spec.quorum) this.#open();
  }

  /** The application in its own process. A node with no quorum has one only if it is asked for. */
  get holder(): SimHolder {
    return this.#application?.holder ?? this.#open();
  }

  get quorum(): SimQuorum {
    if (!this.#quorum) throw new Error(`${this.host} has no quorum`);
    return this.#quorum;
  }

  get id(): string {
    return this.spec.id;
  }

  get disk(): Disk {
    return this.spec.disk;
  }

  get wallClockMs(): number {
    return Math.floor(WALL_CLOCK_AT_START_MS + this.world.clock.nowMs + this.spec.wallClock.errorMs);
  }

  get isUp(): boolean {
    return this.process.state !== 'ended';
  }

  /** It is running at full speed, with every actor. */
  get isWell(): boolean {
    const hasActors = [...this.threads.values()].every(({ isAlive, actor }) => isAlive && actor);
    return this.process.state === 'running' && !this.process.lagMs && hasActors;
  }

  report(event: NodeEvent): void {
    if (event.event === 'member' && event.id === this.id) {
      this.self = { type: 'self', id: event.id, ready: event.ready, tags: event.tags };
      this.#notify(this.self);
    }
    this.world.observe(this, event);
  }

  transmit(frame: readonly Packet[]): void {
    this.#application?.link.transmit(frame);
  }

  begin(): void {
    this.#actors.prepare(() => this.#actors.begin(() => undefined));
  }

  members(): Member[] {
    return this.membership.members(this.process.nowMs);
  }

  /** The outcome appears on what it returns. */
  ask(call: MembershipCall | QuorumCall, onAnswer?: Reply): { outcome?: Outcome } {
    const asked: { outcome?: Outcome } = {};
    this.process.run(() =>
      this.#actors.route(OPERATIONS[call.type].owner, call, (outcome) => {
        asked.outcome = outcome;
        onAnswer?.(outcome);
      }),
    );
    return asked;
  }

  /** SIGTERM. */
  stop(): void {
    const sayGoodbye = (): void => this.#actors.sayGoodbye(() => this.end(false));
    const drain = (): void => {
      this.sessions.notify({ type: 'askAgain', isForAll: true });
      this.#actors.router.drain(sayGoodbye);
    };
    if (this.#isStopping) return;
    this.#isStopping = true;
    this.process.run(() => (this.#application ? this.holder.drain(drain) : drain()));
  }

  end(isHostLost: boolean): void {
    if (!this.isUp) return;
    this.isHostLost = isHostLost;
    this.process.end();
    this.world.network.unbind(this.port, isHostLost);
    for (const listener of this.onEnd) listener();
  }

  #open(): SimHolder {
    const holder = new SimHolder(this, this.spec.quorum?.maxClockDrift ?? 0, this.world.random);
    const link = this.#actors.router.attach((frame) => holder.notify({ type: 'frame', frame }), false);
    this.#application = { holder, link };
    holder.step({ type: 'linked', isLinked: true });
    return holder;
  }

  #notify(notice: RunnerNotice): void {
    this.#application?.holder.notify(notice);
    this.sessions.notify(notice);
  }
}
