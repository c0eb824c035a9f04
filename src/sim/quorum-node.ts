import { QuorumActor, type QuorumLinks, type QuorumStart, type Store } from '../actors/quorum/actor.js';
import { decoding } from '../actors/quorum/shared-store.js';
import type { RaftConfig } from '../config/quorum-settings.js';
import type { Reply } from '../protocol/core/operations.js';
import type { Random } from '../protocol/core/random.js';
import type { Machine } from '../protocol/core/runtime.js';
import type { LogCommand } from '../protocol/quorum/commands.js';
import type { QuorumEffect, QuorumInput } from '../protocol/quorum/io.js';
import type { QuorumCall, QuorumStatus } from '../protocol/quorum/operations.js';
import type { Quorum } from '../protocol/quorum/quorum.js';
import type { VoterSettings } from '../protocol/quorum/settings.js';
import { type OnStore, quorumOnStore } from '../protocol/quorum/store/back-end.js';
import type { StoreLeadership } from '../protocol/quorum/store/leadership.js';
import { quorumOnVoters, type Voters } from '../protocol/quorum/voters/back-end.js';
import type { Leadership } from '../protocol/raft/leadership.js';
import type { Raft } from '../protocol/raft/raft.js';
import type { StoreWrite } from '../protocol/raft/stored.js';
import type { Disk } from './disk.js';
import type { HoldingNode, SimHolder, SimLease } from './holder.js';
import type { SimStore } from './store.js';
import type { SimThread } from './thread.js';

/** What a node's quorum needs of it. */
export interface QuorumHostNode extends HoldingNode {
  readonly wallClockMs: number;
  readonly holder: SimHolder;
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

  constructor(
    private readonly node: QuorumHostNode,
    private readonly random: Random,
    private readonly store: SimStore | undefined,
    private readonly onStep: StepObserver,
  ) {}

  get holder(): SimHolder {
    return this.node.holder;
  }

  get raft(): Raft<LogCommand> {
    return (this.machine.backEnd as Voters).raft;
  }

  get leadership(): Leadership<LogCommand> | StoreLeadership | undefined {
    return this.store ? (this.machine.backEnd as OnStore).standing.leadership : this.raft.leadership;
  }

  /** Whether it would say `leader` if asked now, by its own clock. */
  get holdsLease(): boolean {
    const { isAlive, nowMs } = this.#thread;
    const { leadership } = this;
    return isAlive && leadership !== undefined && nowMs >= leadership.soleFromMs && nowMs < leadership.leaseUntilMs;
  }

  createActor({ config, ...identity }: QuorumStart<RaftConfig>, thread: SimThread, links: QuorumLinks): QuorumActor {
    const { spec, host } = this.node;
    const wallClockMs = (): number => this.node.wallClockMs;
    const options = { ...identity, settings: config, hasDisk: true, stored: spec.disk.raft, wallClockMs };
    const machine = this.store
      ? quorumOnStore({ ...options, settings: { ...config, store: 'postgres' } }, this.random, thread.nowMs)
      : quorumOnVoters(options, this.random, thread.nowMs);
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
    this.machine = machine;
    this.#thread = thread;
    const store = this.store ? decoding(this.store.clientOn(host, thread)) : this.#diskOf(thread);
    return new QuorumActor(thread, observed, links, store);
  }

  #diskOf(thread: SimThread): Store<StoreWrite<LogCommand>> {
    const { disk } = this.node.spec;
    return {
      ask: (write, reply) =>
        thread.after(disk.flushMs * (0.5 + this.random()), () => {
          const { isFull } = disk;
          if (!isFull) disk.write(write);
          thread.hop(() =>
            reply(
              isFull ? { failure: { code: 'STORAGE_FAILED', message: 'The disk is full.' } } : { value: undefined },
            ),
          );
        }),
    };
  }

  status(): QuorumStatus {
    // Timers that are due run first.
    if (this.node.process.state === 'running' && this.#thread.isAlive)
      this.#thread.actor?.handle({ type: 'roster' } as never, () => undefined);
    return this.machine.status();
  }

  acquire(name: string, ttlMs: number, onGranted?: (lease: SimLease) => void): SimLease {
    return this.holder.acquire(name, ttlMs, onGranted);
  }
}
