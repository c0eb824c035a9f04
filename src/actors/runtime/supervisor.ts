import { type Failure, messageOf } from '../../protocol/core/errors.js';
import type { Reply } from '../../protocol/core/operations.js';
import type { Cancellable } from '../../protocol/core/timers.js';
import { MAX_OPEN_CALLS, OpenCalls, TOO_MANY_CALLS } from './open-calls.js';
import type { ActorClient, ActorDefinition, Platform } from './platform.js';
import { RestartBackoff } from './restart-backoff.js';

/** An actor that has kept failing for this long will not be cured by one more restart. */
const GIVE_UP_MINUTES = 2;

/** An actor's word that these options have changed, so that its next run goes on where this one stopped. */
export interface Checkpoint<Options> {
  readonly type: 'checkpoint';
  readonly options: Partial<Options>;
}

export interface Supervision<Report> {
  readonly definition: ActorDefinition;
  /** Called at each start, before any call that has waited for it is sent. */
  started(): void;
  report(report: Report): void;
  /** It died, or an attempt to restart it failed. */
  crashed(failure: Failure): void;
  gaveUp(failure: Failure): void;
}

/**
 * Keeps one actor running, and is the one way to call it. A call is answered, or fails in bounded time. Once the actor
 * has started, every death leads to a restart, whatever state it strikes in.
 */
export class Supervisor<Options extends object, Report> {
  readonly #backoff: RestartBackoff;
  readonly #openCalls: OpenCalls;
  client: ActorClient;
  /** Calls wait out a restart that is under way, but not a backoff. */
  #waiting: (() => void)[] = [];
  #state: 'starting' | 'running' | 'failed' | 'stopped' = 'starting';
  #hasRun = false;
  #outage: Failure | undefined;
  #restartTimer: Cancellable | undefined;

  /** The actor's code begins to load at once. */
  constructor(
    private readonly platform: Platform,
    /** Those of its next run. */
    public options: Options,
    private readonly supervision: Supervision<Report>,
  ) {
    const message = `The ${supervision.definition.name} actor did not answer, so the outcome is unknown. Look for a starved CPU, check, and try again.`;
    this.#openCalls = new OpenCalls(platform.clock, { code: 'TIMEOUT', message });
    this.#backoff = new RestartBackoff(platform);
    this.client = this.#spawn();
  }

  get isRunning(): boolean {
    return this.#state === 'running';
  }

  /** A failure of the first start is the caller's to report. */
  start(reply: Reply = () => undefined): void {
    const started = this.#openCalls.open((outcome) => {
      if ('failure' in outcome) this.#failed(outcome.failure);
      else this.#started();
      reply(outcome);
    });
    if (this.#outage) started({ failure: this.#outage });
    else this.client.start(this.options, started);
  }

  call(call: object, reply: Reply): void {
    const failure = this.#outage ?? (this.#openCalls.size >= MAX_OPEN_CALLS && TOO_MANY_CALLS);
    const answer = failure ? reply : this.#openCalls.open(reply);
    if (failure) answer({ failure });
    else if (this.isRunning) this.client.call(call, answer);
    else this.#waiting.push(() => this.#openCalls.has(answer) && this.client.call(call, answer));
  }

  stop(reason: Failure, done: () => void): void {
    this.#state = 'stopped';
    this.#outage = reason;
    this.#restartTimer?.cancel();
    this.#failCalls(reason);
    this.client.end(done);
  }

  #spawn(): ActorClient {
    const client: ActorClient = this.platform.spawn<Report | Checkpoint<Options>>(this.supervision.definition, {
      report: (report) => client === this.client && this.#take(report),
      died: (failure) => client === this.client && this.#failed(failure),
    });
    return client;
  }

  /** Changes the options of its next run. */
  amend(changes: Partial<Options>): void {
    this.options = { ...this.options, ...changes };
  }

  #take(report: Report | Checkpoint<Options>): void {
    const { type, options } = report as Checkpoint<Options>;
    if (type === 'checkpoint') this.amend(options);
    else if (this.#state === 'starting' || this.isRunning) this.supervision.report(report as Report);
  }

  #started(): void {
    if (this.#state !== 'starting') return;
    this.#state = 'running';
    this.#hasRun = true;
    this.#backoff.running();
    this.supervision.started();
    for (const send of this.#waiting.splice(0)) send();
  }

  #failed(cause: Failure): void {
    if (this.#state === 'failed' || this.#state === 'stopped') return;
    const { name } = this.supervision.definition;
    // Callers try again on this code. They would take another, such as `STORAGE_FAILED`, as final.
    const message = cause.code === 'ACTOR_FAILED' ? cause.message : `The ${name} actor did not start. ${cause.message}`;
    const failure = { code: 'ACTOR_FAILED', message } as const;
    const delayMs = this.#backoff.failed();
    const isHopeless = this.#backoff.failingForMs > GIVE_UP_MINUTES * 60_000;
    this.#state = 'failed';
    if (delayMs > 0 || !this.#hasRun) this.#outage = failure;
    this.#failCalls(failure);
    if (!this.#hasRun) return;
    if (isHopeless) {
      const summary = `The ${name} actor kept failing for ${GIVE_UP_MINUTES} minutes. The last time: ${message}`;
      this.supervision.gaveUp({ ...failure, message: summary });
    } else {
      this.supervision.crashed(failure);
      this.#restartAt(this.platform.clock.nowMs + delayMs);
    }
  }

  #restartAt(atMs: number): void {
    this.client.end(() => {
      if (this.#state === 'stopped') return;
      this.#restartTimer = this.platform.clock.at(atMs, () => {
        this.#state = 'starting';
        this.#outage = undefined;
        try {
          this.client = this.#spawn();
          this.start();
        } catch (error) {
          // No thread can be made while descriptors are short.
          this.#failed({ code: 'INTERNAL', message: messageOf(error) });
        }
      });
    });
  }

  #failCalls(failure: Failure): void {
    this.#waiting = [];
    this.#openCalls.failAll(failure);
  }
}
