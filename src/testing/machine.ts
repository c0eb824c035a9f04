import type { WorkClock } from '../actors/runtime/platform.js';
import type { Machine } from '../node/machine.js';
import type { Route } from '../protocol/core/network.js';
import type { Disk } from '../sim/disk.js';
import { SimInstance, type Surroundings } from '../sim/instance.js';
import { Process } from '../sim/process.js';
import { SimQuorumActor } from '../sim/quorum-actor.js';
import { TokenGuard } from '../storage/token-guard.js';
import { ownClock } from './time.js';

/** What a turn of the application's event loop takes. With none, a busy loop would stop time. */
const TURN_MS = 0.01;
/** Longer than any ttl. */
const AGES_MS = 7 * 86_400_000;

/** What outlasts a process on its host. */
export interface TestHost {
  readonly id: string;
  readonly addr: string;
  readonly disk: Disk;
}

/** A process in which users' code runs too. */
class Application extends Process {
  override run(work: () => void, kind?: 'timer' | Route['via']): void {
    super.run(() => ownClock.run(this, work), kind);
  }

  skip(durationMs: number): void {
    this.clockOffsetMs += durationMs;
  }
}

/** One boot of a test cluster's node. The real engine runs on it. */
export class TestMachine extends SimInstance {
  declare readonly process: Application;
  readonly machine: Machine;
  protected override hasHopsEverywhere = true;

  constructor(world: Surroundings, wallClockMs: () => number, { id, addr, disk }: TestHost, killed?: TestMachine) {
    const { clock, random, store } = world;
    super(world, id, addr, Math.floor(random() * 2 ** 32), new Application(clock, random() * 1e9, 0));
    const { process, boot } = this;
    const later = (action: () => void): void => process.runAfter(TURN_MS, action);
    const workClock: WorkClock = {
      get nowMs() {
        return process.nowMs;
      },
      at: (atMs, action) => process.at(atMs, action),
      soon: later,
      next: later,
      afterPromises: later,
    };
    const quorumHost = {
      host: id,
      disk,
      get wallClockMs() {
        return wallClockMs();
      },
    };
    const stateFile = {
      save: async (state: Disk['state']) => void Object.assign(disk, { state }),
      flush: async () => undefined,
    };
    const sessions = { session: String(boot), deadSession: killed && String(killed.boot) };
    this.quorumActor = new SimQuorumActor(quorumHost, random, store);
    this.machine = {
      platform: { ...this.platform, clock: workClock },
      workClock,
      wallClockMs,
      claim: async (config) => ({
        config,
        boot,
        ...sessions,
        saved: disk.state,
        stateFile,
        guard: new TokenGuard(undefined),
      }),
      serve: async () => undefined,
    };
  }

  /** Its actors end without a word. Users' code cannot be ended, so it goes on, and finds that its leases ran out long ago. */
  kill(): void {
    for (const thread of this.threads.values()) thread.end(() => undefined);
    this.process.skip(AGES_MS);
    this.process.resume();
  }
}
