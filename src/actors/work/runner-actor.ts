import { randomBytes } from 'node:crypto';
import { type Cases, handle, type Reply } from '../../protocol/core/operations.js';
import type { LeaseLimits } from '../../protocol/leases/settings.js';
import type { LeaderCall } from '../../protocol/quorum/operations.js';
import type { JobEffect, RunnerEffect, RunnerInput, RunnerNotice, Self } from '../../protocol/work/io.js';
import { Runner } from '../../protocol/work/runner.js';
import { leaseClock } from '../runtime/clocks.js';
import { Driver } from '../runtime/driver.js';
import { Claims } from './claims.js';
import { Jobs } from './jobs.js';
import { Watches } from './watches.js';

export type WorkEvent = Extract<JobEffect, { type: 'emit' }>['event'];

export interface RunnerHost {
  readonly limits: LeaseLimits;
  readonly self: Self;
  /** Begins the id of each claim. It must never be used again. */
  readonly session?: string;
  /** The share of a lease's time after which it is renewed. */
  readonly renewAt?: number;
  send(call: LeaderCall, reply: Reply): void;
  emit(event: WorkEvent): void;
  /** At each grant and renewal. */
  held?(): void;
}

/** Runs one thread's leases, jobs and watches on that thread, in a node's host or in forge-cli, so that a hung program loses them. */
export class RunnerActor {
  readonly claims: Claims;
  readonly jobs: Jobs;
  readonly watches: Watches;
  readonly #driver: Driver<RunnerInput, RunnerEffect>;

  constructor(host: RunnerHost) {
    const { limits, self, renewAt, session = randomBytes(8).toString('hex') } = host;
    const step = (input: RunnerInput): void => this.#driver.step(input);
    const runner = new Runner({ session, self, renewAt, maxClockDrift: limits.maxClockDrift }, Math.random);
    this.claims = new Claims(step, limits, session);
    this.jobs = new Jobs(step, limits, runner.jobs);
    this.watches = new Watches(step);
    const effects: Cases<RunnerEffect> = {
      ...this.claims.effects,
      ...this.jobs.effects,
      ...this.watches.effects,
      held: (effect) => {
        this.claims.effects.held(effect);
        host.held?.();
      },
      // After the promises of this turn, so that all that they ask for shares a call.
      gather: () => queueMicrotask(() => process.nextTick(step, { type: 'send' })),
      call: ({ call, serial }) => host.send(call, (outcome) => step({ type: 'answered', serial, outcome })),
      emit: ({ event }) => host.emit(event),
    };
    this.#driver = new Driver(leaseClock, runner, (effect) => handle(effects, effect));
  }

  notify(notice: RunnerNotice): void {
    this.#driver.step(notice);
  }
}
