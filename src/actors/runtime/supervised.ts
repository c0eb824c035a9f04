import { setTimeout as sleep } from 'node:timers/promises';
import type { Remote } from 'comlink';
import { ForgeError, messageOf } from '../../protocol/core/errors.js';
import { RestartBackoff } from './restart-backoff.js';
import { Thread } from './thread.js';

/** An actor that has kept failing for this long will not be mended by one more restart. */
const GIVE_UP_MINUTES = 2;

export interface Supervision<Api> {
  /** Starts the actor in a fresh thread, and wires it to the others. */
  setUp(thread: Thread<Api>): Promise<void>;
  /** It died, or an attempt to restart it failed. */
  crashed(error: ForgeError): void;
  gaveUp(error: ForgeError): void;
}

/** An actor that is restarted when its thread dies, for a bounded time. */
export class Supervised<Api> {
  readonly #name: string;
  readonly #supervision: Supervision<Api>;
  readonly #backoff = new RestartBackoff();
  readonly #stopping = new AbortController();
  #thread: Thread<Api>;
  #isSetUp: Promise<void> | undefined;
  #isRunning = false;
  #outage: ForgeError | undefined;

  /** The thread begins to load at once. */
  constructor(name: string, supervision: Supervision<Api>) {
    this.#name = name;
    this.#supervision = supervision;
    this.#thread = this.#spawn();
  }

  get thread(): Thread<Api> {
    return this.#thread;
  }

  /** Started, and not between a crash and the end of its restart. */
  get isRunning(): boolean {
    return this.#isRunning;
  }

  /** Why it is down, while no restart is under way. Nothing should wait for it then. */
  get outage(): ForgeError | undefined {
    return this.#outage;
  }

  /** A failure before the actor has started is the caller's to report. */
  async start(): Promise<void> {
    this.#isSetUp = this.#supervision.setUp(this.#thread);
    await this.#isSetUp;
    this.#watch();
  }

  /** Waits out a restart that is under way, but not a backoff. */
  async call<Result extends Promise<unknown>>(invoke: (api: Remote<Api>) => Result): Promise<Awaited<Result>> {
    if (this.#outage) throw this.#outage;
    await this.#isSetUp;
    return await this.#thread.call(invoke);
  }

  async stop(reason: ForgeError): Promise<void> {
    this.#stopping.abort(reason);
    this.#isRunning = false;
    // A set-up may be loading an addon, and ending its thread just then would abort the process.
    await this.#isSetUp?.catch(() => undefined);
    await this.#thread.terminate(reason);
  }

  #spawn(): Thread<Api> {
    return Thread.start(this.#name, (error) => this.#isRunning && void this.#restart(error));
  }

  #watch(): void {
    if (this.#stopping.signal.aborted) return;
    // Wiring does not fail when one end dies, so a death during it shows only here.
    if (this.#thread.death) {
      void this.#restart(this.#thread.death);
    } else {
      this.#isRunning = true;
      this.#backoff.running();
    }
  }

  async #restart(cause: ForgeError): Promise<void> {
    const { signal } = this.#stopping;
    const delayMs = this.#backoff.failed();
    this.#isRunning = false;
    if (delayMs > 0) this.#outage = cause;
    if (this.#backoff.failingForMs > GIVE_UP_MINUTES * 60_000) {
      const message = `The ${this.#name} actor kept failing for ${GIVE_UP_MINUTES} minutes. The last time: ${cause.message}`;
      return this.#supervision.gaveUp(new ForgeError('ACTOR_FAILED', message));
    }
    this.#supervision.crashed(cause);
    try {
      if (delayMs > 0) await Promise.all([this.#thread.terminate(cause), sleep(delayMs, undefined, { signal })]);
      this.#outage = undefined;
      this.#isSetUp = this.#replace(cause);
      await this.#isSetUp;
      this.#watch();
    } catch (error) {
      if (!signal.aborted) void this.#restart(this.#asActorFailure(error));
    }
  }

  async #replace(cause: ForgeError): Promise<void> {
    // Its port and its store are free only once it has ended.
    await this.#thread.terminate(cause);
    this.#stopping.signal.throwIfAborted();
    this.#thread = this.#spawn();
    await this.#supervision.setUp(this.#thread);
  }

  /** Callers try again on this code. They would take another, such as `STORAGE_FAILED`, as final. */
  #asActorFailure(error: unknown): ForgeError {
    if (error instanceof ForgeError && error.code === 'ACTOR_FAILED') return error;
    return new ForgeError('ACTOR_FAILED', `The ${this.#name} actor did not start. ${messageOf(error)}`);
  }
}
