import { type Cases, handle, type Reply } from '../../protocol/core/operations.js';
import type { Random } from '../../protocol/core/random.js';
import type { LeaseLimits } from '../../protocol/leases/settings.js';
import type { EndpointInput } from '../../protocol/messaging/endpoint.js';
import type { LeaderCall } from '../../protocol/quorum/operations.js';
import type { JobEffect, RunnerEffect, RunnerInput, RunnerNotice, Self } from '../../protocol/work/io.js';
import { Runner } from '../../protocol/work/runner.js';
import { Handlers } from '../messaging/handlers.js';
import { Messages } from '../messaging/messages.js';
import type { Transmit } from '../messaging/router-actor.js';
import { Driver } from '../runtime/driver.js';
import type { WorkClock } from '../runtime/platform.js';
import { Claims } from './claims.js';
import { Jobs } from './jobs.js';
import { Watches } from './watches.js';

export type WorkEvent = Extract<JobEffect, { type: 'emit' }>['event'];

const NO_LEASES: LeaseLimits = { maxClockDrift: 0, maxLeaseTtlMs: 0 };

export interface RunnerHost {
  readonly clock: WorkClock;
  readonly random: Random;
  /** None without a quorum. */
  readonly limits: LeaseLimits | undefined;
  readonly self: Self;
  /** Begins the id of each claim. It must never be used again. */
  readonly session: string;
  /** The share of a lease's time after which it is renewed. */
  readonly renewAt?: number;
  send(call: LeaderCall, reply: Reply): void;
  readonly transmit: Transmit;
  emit(event: WorkEvent): void;
  /** At each grant and renewal. */
  held?(): void;
}

/** Runs one thread's leases, jobs, watches and messages on that thread, in a node's host or a connected process, so that a hung program loses them. */
export class RunnerActor {
  readonly clock: WorkClock;
  readonly claims: Claims;
  readonly jobs: Jobs;
  readonly watches: Watches;
  readonly messages: Messages;
  readonly handlers: Handlers;
  readonly #driver: Driver<RunnerInput, RunnerEffect>;

  constructor(host: RunnerHost) {
    const { clock, random, limits = NO_LEASES, self, renewAt, session } = host;
    const step = (input: RunnerInput): void => this.#driver.step(input);
    const runner = new Runner({ session, self, renewAt, maxClockDrift: limits.maxClockDrift }, random);
    const send = (): void => step({ type: 'send' });
    this.clock = clock;
    this.claims = new Claims(step, clock, limits, session);
    this.jobs = new Jobs(step, clock, limits, runner.jobs);
    this.watches = new Watches(step);
    this.messages = new Messages(step);
    this.handlers = new Handlers(step, clock);
    const effects: Cases<RunnerEffect> = {
      ...this.claims.effects,
      ...this.jobs.effects,
      ...this.watches.effects,
      ...this.messages.effects,
      ...this.handlers.effects,
      transmit: ({ frame }) => host.transmit(frame),
      held: (effect) => {
        this.claims.effects.held(effect);
        host.held?.();
      },
      // After the promises of this turn, so that all that they ask for shares a call.
      gather: () => clock.afterPromises(send),
      call: ({ call, serial }) => host.send(call, (outcome) => step({ type: 'answered', serial, outcome })),
      emit: ({ event }) => host.emit(event),
    };
    this.#driver = new Driver(clock, runner, (effect) => handle(effects, effect));
  }

  notify(notice: RunnerNotice | Extract<EndpointInput, { type: 'linked' | 'frame' }>): void {
    this.#driver.step(notice);
  }
}
