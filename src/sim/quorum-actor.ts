import { QuorumActor, type QuorumLinks, type QuorumStart, type Store } from '../actors/quorum/actor.js';
import { decoding } from '../actors/quorum/shared-store.js';
import type { RaftConfig } from '../config/quorum-settings.js';
import type { Random } from '../protocol/core/random.js';
import type { Machine } from '../protocol/core/runtime.js';
import type { LogCommand } from '../protocol/quorum/commands.js';
import type { QuorumEffect, QuorumInput } from '../protocol/quorum/io.js';
import type { Quorum } from '../protocol/quorum/quorum.js';
import { quorumOnStore } from '../protocol/quorum/store/back-end.js';
import { quorumOnVoters } from '../protocol/quorum/voters/back-end.js';
import type { StoreWrite } from '../protocol/raft/stored.js';
import type { Disk } from './disk.js';
import type { SimStore } from './store.js';
import type { SimThread } from './thread.js';

/** What a quorum needs of its host. */
export interface QuorumHost {
  readonly host: string;
  readonly wallClockMs: number;
  readonly disk: Disk;
}

/** Starts the production quorum actor, on a virtual disk or store. */
export class SimQuorumActor<Node extends QuorumHost = QuorumHost> {
  /** That of the actor's latest run. */
  machine!: Quorum;
  protected thread!: SimThread;

  constructor(
    protected readonly node: Node,
    private readonly random: Random,
    protected readonly store: SimStore | undefined,
    private readonly onStep?: (effects: readonly QuorumEffect[]) => void,
  ) {}

  createActor({ config, ...identity }: QuorumStart<RaftConfig>, thread: SimThread, links: QuorumLinks): QuorumActor {
    const { disk, host } = this.node;
    const wallClockMs = (): number => this.node.wallClockMs;
    const options = { ...identity, settings: config, hasDisk: true, stored: disk.raft, wallClockMs };
    const machine = this.store
      ? quorumOnStore({ ...options, settings: { ...config, store: 'postgres' } }, this.random, thread.nowMs)
      : quorumOnVoters(options, this.random, thread.nowMs);
    const observed: Machine<QuorumInput, QuorumEffect> = {
      step: (input, nowMs) => {
        const effects = machine.step(input, nowMs);
        this.onStep?.(effects);
        return effects;
      },
      get wakeAtMs() {
        return machine.wakeAtMs;
      },
    };
    this.machine = machine;
    this.thread = thread;
    const store = this.store ? decoding(this.store.clientOn(host, thread)) : this.#diskOf(thread);
    return new QuorumActor(thread, observed, links, store);
  }

  #diskOf(thread: SimThread): Store<StoreWrite<LogCommand>> {
    const { disk } = this.node;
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
}
