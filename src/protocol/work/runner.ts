import type { Failure } from '../core/errors.js';
import { type Cases, handle, type Reply } from '../core/operations.js';
import type { Random } from '../core/random.js';
import type { Machine, Tick } from '../core/runtime.js';
import { type Timer, Timers } from '../core/timers.js';
import { Holder, type HolderEffect, type HolderInput } from '../leases/holder.js';
import { claimIn, seatName, type Traits } from '../leases/operations.js';
import { Endpoint, type EndpointEffect } from '../messaging/endpoint.js';
import { refuseAsStopped } from '../messaging/failures.js';
import type { Reviewable } from '../messaging/packets.js';
import type { LeaderCall } from '../quorum/operations.js';
import type { Hold, HoldOwner, JobEffect, JobSpec, RunnerContext, RunnerEffect, RunnerInput, Self } from './io.js';
import { type Job, yielding } from './job.js';
import type { Run } from './run.js';
import { Schedule } from './schedule.js';
import { Shards } from './shards.js';
import { Singleton, Task } from './singleton.js';
import { Watches } from './watches.js';

const CAUSES = { cordoned: yielding('This node is cordoned'), revoked: yielding('Its lease was revoked') };

export interface RunnerOptions {
  /** Begins the id of each claim. It must never be used again. */
  readonly session: string;
  readonly self: Self;
  readonly maxClockDrift: number;
  /** The share of a lease's time after which it is renewed. */
  readonly renewAt?: number;
}

/** All of one thread's dealings with its node: its bare leases, jobs, watches and messages. It decides what runs, and when. */
export class Runner implements Machine<RunnerInput, RunnerEffect>, RunnerContext {
  /** For reading only. */
  readonly jobs = new Map<number, Job>();
  nowMs = 0;
  self: Self;
  readonly endpoint: Endpoint = new Endpoint(this);
  readonly #holder: Holder;
  readonly #timers = new Timers();
  readonly #watches = new Watches(this);
  readonly #groups = new Set<Shards>();
  readonly #holds = new Map<string, { readonly hold: Hold; readonly job: HoldOwner }>();
  /** By serial. They count down, so that they never meet the holder's. */
  readonly #calls = new Map<number, Reply>();
  readonly #stale = new Set<Reviewable>();
  readonly #inputs: Cases<RunnerInput | Tick> = {
    ...this.endpoint.inputs,
    tick: () => undefined,
    requestShard: (call) => {
      const group = this.jobs.get(call.job) as Shards | undefined;
      this.endpoint.call(call, group?.request ?? refuseAsStopped);
    },
    disown: (input) => this.#toHolder(input),
    acquire: (input) => this.#toHolder(input),
    release: (input) => this.#toHolder(input),
    granted: (input) => this.#toHolder(input),
    answered: (input) => {
      const reply = this.#calls.get(input.serial);
      if (this.#calls.delete(input.serial)) reply?.(input.outcome);
      else this.#toHolder(input);
    },
    send: (input) => {
      for (const part of this.#stale) if (this.#stale.delete(part)) part.review();
      this.#toHolder(input);
      this.#isGathering = false;
      if (this.#stale.size > 0) this.#gather();
    },
    askAgain: (input) => {
      this.#toHolder(input);
      for (const part of [this.#watches, ...this.#groups]) part.askAgain();
    },
    yield: ({ claim, cause }) => {
      const { hold, job } = this.#holds.get(claim) ?? {};
      if (hold) job?.yieldHold(hold, CAUSES[cause]);
    },
    holders: (holders) => this.#watches.read(holders),
    shards: (page) => {
      for (const group of this.#groups) if (group.spec.name === page.group) group.read(page);
    },
    self: (self) => {
      const { ready } = this.self;
      this.self = self;
      for (const job of this.jobs.values()) job.selfChanged(ready);
    },
    add: ({ job, spec }) => this.#add(job, spec),
    stop: ({ job, reason }) => this.jobs.get(job)?.stop(reason),
    settled: ({ run, error }) => (run as Run).end({ error }),
    watch: ({ watch, name }) => this.#watches.add(watch, name),
    unwatch: ({ watch }) => this.#watches.remove(watch),
  };
  #effects: RunnerEffect[] = [];
  #isGathering = false;
  #serials = 0;

  constructor(
    private readonly options: RunnerOptions,
    readonly random: Random,
  ) {
    this.self = options.self;
    this.#holder = new Holder(options.maxClockDrift, random, options.renewAt);
  }

  get wakeAtMs(): number {
    // With nothing left to run or watch, no timer of theirs may keep the process alive.
    const isIdle = this.jobs.size === 0 && this.#watches.size === 0 && this.endpoint.isIdle;
    return Math.min(this.#holder.wakeAtMs, isIdle ? Infinity : this.#timers.nextMs);
  }

  step(input: RunnerInput | Tick, nowMs: number): RunnerEffect[] {
    this.nowMs = nowMs;
    // First, so that after a pause nothing starts under a lease that has run out.
    if (nowMs >= this.#holder.wakeAtMs) this.#toHolder({ type: 'tick' });
    this.#timers.runDue(nowMs);
    handle(this.#inputs, input);
    this.endpoint.settle();
    const effects = this.#effects;
    this.#effects = [];
    return effects;
  }

  after(delayMs: number, action: () => void): Timer {
    return this.#timers.at(this.nowMs + delayMs, action);
  }

  perform(effect: JobEffect | EndpointEffect): void {
    if (effect.type === 'stopped') {
      this.#groups.delete(this.jobs.get(effect.job) as Shards);
      this.jobs.delete(effect.job);
    }
    this.#effects.push(effect);
  }

  ask<Result>(call: LeaderCall, reply: Reply<Result>): void {
    const serial = -++this.#serials;
    this.#calls.set(serial, reply as Reply);
    this.#effects.push({ type: 'call', serial, call });
  }

  acquire(job: HoldOwner, name: string, ttlMs: number, traits: Traits): Hold {
    const claim = claimIn(this.options.session, `job${++this.#serials}`);
    const hold: Hold = { claim, token: 0, validUntilMs: -Infinity, reasonToYield: undefined };
    this.#holds.set(claim, { hold, job });
    const terms = { name: traits.kind === 'seat' ? seatName(name, claim) : name, claim, ttlMs, traits };
    this.#toHolder({ type: 'acquire', terms });
    return hold;
  }

  release({ claim }: Hold, failure?: Failure, isLeaving?: boolean): void {
    this.#toHolder({ type: 'release', claim, failure, isLeaving });
  }

  reviewSoon(part: Reviewable): void {
    this.#stale.add(part);
    this.#gather();
  }

  #add(id: number, spec: JobSpec): void {
    const job = jobOf(this, id, spec);
    this.jobs.set(id, job);
    if (job instanceof Shards) this.#groups.add(job);
    this.reviewSoon(job);
  }

  #gather(): void {
    if (!this.#isGathering) this.#effects.push({ type: 'gather' });
    this.#isGathering = true;
  }

  #toHolder(input: HolderInput | Tick): void {
    for (const effect of this.#holder.step(input, this.nowMs)) this.#fromHolder(effect);
  }

  #fromHolder(effect: HolderEffect): void {
    if (effect.type === 'gather') return void this.#gather();
    this.#effects.push(effect);
    const { hold, job } = ('claim' in effect && this.#holds.get(effect.claim)) || {};
    if (!hold || !job) return;
    if (effect.type === 'held') {
      if (hold.token === 0) this.reviewSoon(job);
      hold.token = effect.token;
      hold.validUntilMs = effect.validUntilMs;
    } else if (effect.type === 'ended') {
      hold.validUntilMs = -Infinity;
      if (effect.failure) job.ended(hold, effect.failure);
    } else {
      this.#holds.delete(hold.claim);
      job.closed();
    }
  }
}

function jobOf(context: RunnerContext, id: number, spec: JobSpec): Job {
  if (spec.kind === 'shards') return new Shards(context, id, spec);
  if (spec.kind === 'schedule') return new Schedule(context, id, spec);
  return spec.kind === 'task' ? new Task(context, id, spec) : new Singleton(context, id, spec);
}
