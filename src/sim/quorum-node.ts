import type { Failure } from '../protocol/core/errors.js';
import { Holder, type HolderEffect, type HolderInput } from '../protocol/leases/holder.js';
import type { QuorumCommand, QuorumEffect, QuorumInput, QuorumStatus } from '../protocol/quorum/io.js';
import { Quorum } from '../protocol/quorum/quorum.js';
import type { RaftSettings } from '../protocol/quorum/settings.js';
import type { StoreWrite } from '../protocol/raft/stored.js';
import { pack } from '../wire/quorum-codec.js';
import { type Call, Calls } from './calls.js';
import { Driver, THREAD_HOP_MS } from './driver.js';
import type { SimNode, World } from './node.js';

/** A node's quorum actor: the production machine, on the virtual clock, network and disk. */
export class SimQuorum {
  readonly machine: Quorum;
  readonly #world: World;
  readonly #node: SimNode;
  readonly #settings: RaftSettings;
  readonly #driver: Driver<QuorumInput, QuorumEffect>;
  readonly #calls = new Calls();
  #claims = 0;

  constructor(world: World, node: SimNode, settings: RaftSettings) {
    const { cluster, id, disk } = node.spec;
    this.#world = world;
    this.#node = node;
    this.#settings = settings;
    this.machine = new Quorum(
      { cluster, id, boot: node.boot, settings, hasDisk: true, stored: disk.raft, wallClockMs: node.wallClockMs },
      world.random,
      node.process.nowMs,
    );
    this.#driver = new Driver(
      node.process,
      this.machine,
      (effect) => this.#perform(effect),
      () => world.stepped(node),
    );
  }

  /** Whether it would serve as leader if asked now, by its own clock. */
  get holdsLease(): boolean {
    return this.#node.isUp && this.#node.process.nowMs < (this.machine.raft.leadership?.leaseUntilMs ?? 0);
  }

  status(): QuorumStatus {
    if (this.#node.process.state === 'running') this.#driver.step({ type: 'tick' });
    return this.machine.status();
  }

  ask(command: QuorumCommand, onAnswer?: Call['onAnswer']): Call {
    return this.#calls.open((ticket) => this.feed({ type: 'command', ticket, command }), onAnswer);
  }

  acquire(name: string, ttlMs: number, onGranted?: (lease: SimLease) => void): SimLease {
    const { boot, process } = this.#node;
    const holder = new Holder(
      { name, ttlMs, claim: `${boot}-${++this.#claims}` },
      this.#settings.maxClockDrift,
      this.#world.random,
      process.nowMs,
    );
    return new SimLease(this.#node, this, name, holder, onGranted);
  }

  /** Inputs come from other threads, so a step never runs inside another. */
  feed(input: QuorumInput): void {
    this.#world.clock.after(THREAD_HOP_MS, () => this.#node.process.run(() => this.#driver.step(input)));
  }

  #perform(effect: QuorumEffect): void {
    switch (effect.type) {
      case 'send':
        this.#world.sent(this.#node, effect.message);
        this.#world.network.send(this.#node.port, effect.route, pack(effect.message));
        break;
      case 'store':
        this.#store(effect.write);
        break;
      case 'emit':
        this.#world.observe(this.#node, effect.event);
        break;
      case 'answer':
        this.#world.clock.after(THREAD_HOP_MS, () => this.#node.process.run(() => this.#calls.answer(effect)));
    }
  }

  #store(write: StoreWrite): void {
    const { disk } = this.#node.spec;
    this.#world.clock.after(disk.flushMs * (0.5 + this.#world.random()), () => {
      if (!this.#node.isUp) return;
      if (!disk.isFull) disk.write(write);
      this.feed(disk.isFull ? { type: 'storeFailed', problem: 'The disk is full.' } : { type: 'stored' });
    });
  }
}

/** An application's claim on a lease. */
export class SimLease {
  token: number | undefined;
  failure: Failure | undefined;
  readonly #holder: Holder;
  readonly #driver: Driver<HolderInput, HolderEffect>;

  constructor(
    readonly node: SimNode,
    quorum: SimQuorum,
    readonly name: string,
    holder: Holder,
    onGranted?: (lease: SimLease) => void,
  ) {
    this.#holder = holder;
    this.#driver = new Driver(node.process, holder, (effect) => {
      if (effect.type === 'call')
        quorum.ask(effect.call, (outcome) => this.#driver.step({ type: 'answered', serial: effect.serial, outcome }));
      if (effect.type === 'ended') this.failure = effect.failure;
      if (effect.type !== 'granted') return;
      this.token = effect.token;
      onGranted?.(this);
    });
    node.process.run(() => this.#driver.step({ type: 'tick' }));
  }

  /** What `isValid()` would say now, even in a process that is paused. */
  get isValid(): boolean {
    return this.node.isUp && this.node.process.nowMs < this.#holder.validUntilMs;
  }

  release(): void {
    this.node.process.run(() => this.#driver.step({ type: 'release' }));
  }
}
