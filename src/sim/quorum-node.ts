import type { QuorumHost, QuorumStart } from '../actors/quorum/options.js';
import { RaftActor, type VoterStore } from '../actors/quorum/raft/actor.js';
import { Driver } from '../actors/runtime/driver.js';
import type { RaftConfig } from '../config/quorum-settings.js';
import type { Failure } from '../protocol/core/errors.js';
import type { Reply } from '../protocol/core/operations.js';
import type { Random } from '../protocol/core/random.js';
import type { Machine } from '../protocol/core/runtime.js';
import { Holder, type HolderEffect, type HolderInput } from '../protocol/leases/holder.js';
import type { QuorumEffect, QuorumInput } from '../protocol/quorum/io.js';
import type { QuorumCall, QuorumStatus } from '../protocol/quorum/operations.js';
import { Quorum } from '../protocol/quorum/quorum.js';
import type { VoterSettings } from '../protocol/quorum/settings.js';
import type { Disk } from './disk.js';
import type { Process } from './process.js';
import type { SimThread } from './thread.js';

/** What a node's quorum needs of it. */
export interface QuorumHostNode {
  readonly host: string;
  readonly boot: number;
  readonly process: Process;
  readonly isUp: boolean;
  readonly wallClockMs: number;
  readonly spec: { readonly disk: Disk; readonly quorum: VoterSettings | undefined };
  ask(call: QuorumCall, onAnswer?: Reply): unknown;
}

/** Sees each step of a node's quorum. */
export type StepObserver = (effects: readonly QuorumEffect[]) => void;

/** A node's quorum machine and its disk, as tests and checkers see them. */
export class SimQuorum {
  /** That of the actor's latest run. */
  machine!: Quorum;
  #thread!: SimThread;
  #claims = 0;

  constructor(
    private readonly node: QuorumHostNode,
    private readonly random: Random,
    private readonly onStep: StepObserver,
  ) {}

  /** Whether it would serve as leader if asked now, by its own clock. */
  get holdsLease(): boolean {
    return this.#thread.isAlive && this.#thread.nowMs < (this.machine.raft.leadership?.leaseUntilMs ?? 0);
  }

  createActor({ config, ...identity }: QuorumStart<RaftConfig>, thread: SimThread, host: QuorumHost): RaftActor {
    const { disk } = this.node.spec;
    const { wallClockMs } = this.node;
    const options = { ...identity, settings: config, hasDisk: true, stored: disk.raft, wallClockMs };
    const machine = new Quorum(options, this.random, thread.nowMs);
    const observed: Machine<QuorumInput, QuorumEffect> = {
      step: (input, nowMs) => {
        const effects = machine.step(input, nowMs);
        this.onStep(effects);
        return effects;
      },
      get wakeAtMs() {
        return machine.wakeAtMs;
      },
    };
    const write: VoterStore['write'] = (change, reply) =>
      thread.after(disk.flushMs * (0.5 + this.random()), () => {
        const { isFull } = disk;
        if (!isFull) disk.write(change);
        thread.hop(() =>
          reply(isFull ? { failure: { code: 'STORAGE_FAILED', message: 'The disk is full.' } } : { value: undefined }),
        );
      });
    this.machine = machine;
    this.#thread = thread;
    return new RaftActor(thread, observed, host, { write });
  }

  status(): QuorumStatus {
    // Timers that are due run first.
    if (this.node.process.state === 'running' && this.#thread.isAlive)
      this.#thread.actor?.handle({ type: 'roster' } as never, () => undefined);
    return this.machine.status();
  }

  acquire(name: string, ttlMs: number, onGranted?: (lease: SimLease) => void): SimLease {
    const { boot, process, spec } = this.node;
    const terms = { name, ttlMs, claim: `${boot}-${++this.#claims}` };
    const holder = new Holder(terms, spec.quorum?.maxClockDrift as number, this.random, process.nowMs);
    return new SimLease(this.node, name, holder, onGranted);
  }
}

/** An application's claim on a lease. */
export class SimLease {
  token: number | undefined;
  failure: Failure | undefined;
  readonly #driver: Driver<HolderInput, HolderEffect>;

  constructor(
    readonly node: QuorumHostNode,
    readonly name: string,
    private readonly holder: Holder,
    onGranted?: (lease: SimLease) => void,
  ) {
    this.#driver = new Driver(node.process, holder, (effect) => {
      if (effect.type === 'call')
        node.ask(effect.call, (outcome) => this.#driver.step({ type: 'answered', serial: effect.serial, outcome }));
      if (effect.type === 'ended') this.failure = effect.failure;
      if (effect.type !== 'granted') return;
      this.token = effect.token;
      onGranted?.(this);
    });
    node.process.run(() => this.#driver.step({ type: 'tick' }));
  }

  /** What `isValid()` would say now, even in a process that is paused. */
  get isValid(): boolean {
    return this.node.isUp && this.node.process.nowMs < this.holder.validUntilMs;
  }

  release(): void {
    this.node.process.run(() => this.#driver.step({ type: 'release' }));
  }
}
