import { Driver } from '../actors/runtime/driver.js';
import type { Failure } from '../protocol/core/errors.js';
import { type Cases, handle, type Reply } from '../protocol/core/operations.js';
import type { Random } from '../protocol/core/random.js';
import { type Acquire, claimIn } from '../protocol/leases/operations.js';
import type { Packet } from '../protocol/messaging/packets.js';
import type { LeaderCall } from '../protocol/quorum/operations.js';
import type { JobEffect, JobSpec, LeaseHolder, RunnerEffect, RunnerInput, Self } from '../protocol/work/io.js';
import { Runner } from '../protocol/work/runner.js';
import { SimJob, type SimWork } from './job.js';
import { SimMessages } from './messages.js';
import type { Process } from './process.js';

/** What a holder needs of its node. */
export interface HoldingNode {
  readonly host: string;
  readonly boot: number;
  readonly process: Process;
  readonly isUp: boolean;
  readonly self: Self;
  ask(call: LeaderCall, onAnswer?: Reply): unknown;
  transmit(frame: readonly Packet[]): void;
  report(event: Extract<JobEffect, { type: 'emit' }>['event']): void;
}

/** The application on one node: its claims, jobs, watches and messages, on the real runner. */
export class SimHolder {
  readonly session: string;
  readonly runner: Runner;
  readonly jobs = new Map<number, SimJob>();
  readonly messages: SimMessages;
  readonly #leases = new Map<string, SimLease>();
  readonly #watches = new Map<number, (holder: LeaseHolder | null) => void>();
  readonly #driver: Driver<RunnerInput, RunnerEffect>;
  #serials = 0;

  constructor(
    private readonly node: HoldingNode,
    maxClockDrift: number,
    random: Random,
  ) {
    this.messages = new SimMessages(node.process, this.step);
    const effects: Cases<RunnerEffect> = {
      ...this.messages.effects,
      transmit: ({ frame }) => node.transmit(frame),
      gather: () => this.#stepNext({ type: 'send' }),
      call: ({ call, serial }) => node.ask(call, (outcome) => this.#driver.step({ type: 'answered', serial, outcome })),
      held: ({ claim, token, validUntilMs }) => this.#leases.get(claim)?.held(token, validUntilMs),
      ended: ({ claim, failure }) => this.#leases.get(claim)?.ended(failure),
      closed: ({ claim }) => this.#leases.delete(claim),
      start: ({ job, run }) => this.jobs.get(job)?.start(run),
      abort: ({ run }) => SimJob.abort(run),
      accepted: ({ job, failure }) => Object.assign(this.jobs.get(job) as SimJob, { refusal: failure }),
      stopped: ({ job }) => {
        this.jobs.get(job)?.stopped();
        this.jobs.delete(job);
      },
      seen: ({ watch, holder }) => this.#watches.get(watch)?.(holder),
      emit: ({ event }) => node.report(event),
    };
    this.session = String(node.boot);
    this.runner = new Runner({ session: this.session, self: node.self, maxClockDrift }, random);
    this.#driver = new Driver(node.process, this.runner, (effect) => handle(effects, effect));
  }

  /** Only for what runs in its process, and not within another of its steps. */
  readonly step = (input: RunnerInput): void => this.#driver.step(input);

  acquire(name: string, ttlMs: number, onGranted?: (lease: SimLease) => void, more?: Partial<Acquire>): SimLease {
    const claim = claimIn(this.session, ++this.#serials);
    const lease = new SimLease(this.node, name, () => this.#step({ type: 'release', claim }), onGranted);
    this.#leases.set(claim, lease);
    this.#step({ type: 'acquire', terms: { name, claim, ttlMs, ...more } });
    return lease;
  }

  add(spec: JobSpec, work: SimWork): SimJob {
    const id = ++this.#serials;
    const job = new SimJob(this.node, id, spec, work, (input) => this.#stepNext(input));
    this.jobs.set(id, job);
    this.#step({ type: 'add', job: id, spec });
    return job;
  }

  watch(name: string, onSeen: (holder: LeaseHolder | null) => void): void {
    this.#watches.set(++this.#serials, onSeen);
    this.#step({ type: 'watch', watch: this.#serials, name });
  }

  drain(done: () => void): void {
    const [job] = this.jobs.values();
    for (const each of this.jobs.values()) each.stop();
    if (job) job.stop(() => this.node.process.runAfter(0, () => this.drain(done)));
    else this.messages.drain(done);
  }

  notify(notice: RunnerInput): void {
    this.#stepNext(notice);
  }

  #step(input: RunnerInput): void {
    this.node.process.run(() => this.#driver.step(input));
  }

  #stepNext(input: RunnerInput): void {
    this.node.process.runAfter(0, () => this.#driver.step(input));
  }
}

/** An application's claim on a lease. */
export class SimLease {
  token: number | undefined;
  failure: Failure | undefined;
  onRenewed: (() => void) | undefined;
  #validUntilMs = -Infinity;

  constructor(
    readonly node: HoldingNode,
    readonly name: string,
    readonly release: () => void,
    private readonly onGranted?: (lease: SimLease) => void,
  ) {}

  /** What `isValid()` would say now, even in a process that is paused. */
  get isValid(): boolean {
    return this.node.isUp && this.node.process.nowMs < this.#validUntilMs;
  }

  held(token: number, validUntilMs: number): void {
    const isNew = this.token === undefined;
    this.token = token;
    this.#validUntilMs = validUntilMs;
    if (isNew) this.onGranted?.(this);
    else this.onRenewed?.();
  }

  ended(failure: Failure | undefined): void {
    this.failure = failure ?? { code: 'LEASE_RELEASED', message: 'It was released.' };
    this.#validUntilMs = -Infinity;
  }
}
