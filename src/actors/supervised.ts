import type { Remote } from 'comlink';
import { ForgeError, failureOf } from '../protocol/errors.js';
import { MAX_RESTARTS, RestartBudget } from './restart-budget.js';
import { Thread } from './thread.js';

export interface Supervision<Api> {
  /** Starts the actor in a fresh thread, and wires it to the others. */
  setUp(thread: Thread<Api>): Promise<void>;
  crashed(error: ForgeError): void;
  gaveUp(error: ForgeError): void;
}

/** An actor that is restarted when its thread dies, a bounded number of times. */
export class Supervised<Api> {
  readonly #name: string;
  readonly #supervision: Supervision<Api>;
  readonly #restarts = new RestartBudget();
  #thread: Thread<Api>;
  #isSetUp: Promise<void> | undefined;
  #isRunning = false;
  #isStopped = false;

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

  async start(): Promise<void> {
    this.#isSetUp = this.#supervision.setUp(this.#thread);
    await this.#isSetUp;
    this.#isRunning = true;
  }

  /** Waits out a restart that is under way. */
  async call<Result extends Promise<unknown>>(invoke: (api: Remote<Api>) => Result): Promise<Awaited<Result>> {
    await this.#isSetUp;
    return await this.#thread.call(invoke);
  }

  async stop(reason: ForgeError): Promise<void> {
    this.#isStopped = true;
    this.#isRunning = false;
    // A set-up may be loading an addon, and ending its thread just then would abort the process.
    await this.#isSetUp?.catch(() => undefined);
    await this.#thread.terminate(reason);
  }

  #spawn(): Thread<Api> {
    return Thread.start(this.#name, (error) => void this.#restart(error));
  }

  async #restart(cause: ForgeError): Promise<void> {
    // A death during a start is reported by that start.
    if (!this.#isRunning) return;
    this.#isRunning = false;
    this.#supervision.crashed(cause);
    let last = cause;
    while (!this.#isStopped && this.#restarts.spend()) {
      this.#isSetUp = this.#replace(last);
      try {
        await this.#isSetUp;
        this.#isRunning = !this.#isStopped;
        return;
      } catch (error) {
        last = ForgeError.from(failureOf(error));
      }
    }
    const message = `The ${this.#name} actor failed more than ${MAX_RESTARTS} times in a minute. The last time: ${last.message}`;
    if (!this.#isStopped) this.#supervision.gaveUp(new ForgeError('ACTOR_FAILED', message));
  }

  async #replace(cause: ForgeError): Promise<void> {
    // Its port and its store are free only once it has ended.
    await this.#thread.terminate(cause);
    if (this.#isStopped) throw cause;
    this.#thread = this.#spawn();
    await this.#supervision.setUp(this.#thread);
  }
}
