import { MessageChannel, Worker } from 'node:worker_threads';
import { type Remote, wrap } from 'comlink';
import { ForgeError, messageOf } from '../../protocol/core/errors.js';
import { deadlineAfter } from './deadline.js';
import { endpointOf } from './endpoint.js';
import { GuardedWorker } from './guarded-worker.js';
import { THREAD_OPTIONS } from './thread-options.js';

const CALL_DEADLINE_MS = 20_000;

/** Only these stand above LMDB. A node without them adds no listener to its host's process. */
const GUARDED = ['raft', 'store'];

const preloaded = new Map<string, Thread<unknown>>();

/** One actor's worker thread. A call to it fails, rather than hangs, if the thread dies or is stuck. */
export class Thread<Api> {
  readonly worker: Worker;
  readonly #name: string;
  readonly #remote: Remote<Api>;
  readonly #rejects = new Set<(error: ForgeError) => void>();
  #death: ForgeError | undefined;
  #onDeath: ((error: ForgeError) => void) | undefined;

  /** Lets an actor's code load on another core while this thread loads its own. The next `start` takes it over. */
  static preload(name: string): void {
    // The node's start checks its permissions first, and names what is missing.
    if (process.permission) return;
    const thread = new Thread(name);
    thread.worker.unref();
    preloaded.set(name, thread);
  }

  static start<Api>(name: string, onDeath: (error: ForgeError) => void): Thread<Api> {
    const thread = (preloaded.get(name) ?? new Thread(name)) as Thread<Api>;
    preloaded.delete(name);
    thread.worker.ref();
    thread.#onDeath = onDeath;
    return thread;
  }

  private constructor(name: string) {
    this.#name = name;
    const { port1, port2 } = new MessageChannel();
    this.worker = new (GUARDED.includes(name) ? GuardedWorker : Worker)(new URL('./entry.cjs', import.meta.url), {
      ...THREAD_OPTIONS,
      argv: [
        { raft: 'quorum/raft/actor', etcd: 'quorum/etcd/actor', store: 'quorum/raft/store-actor' }[name] ??
          `${name}/actor`,
      ],
      name: `forge-${name}`,
      workerData: port2,
      transferList: [port2],
    });
    this.#remote = wrap<Api>(endpointOf(port1));
    // The worker alone decides whether this keeps the process alive.
    port1.unref();
    const died = (cause: string): void => {
      if (this.#death) return;
      const error = this.#fail(new ForgeError('ACTOR_FAILED', `The ${name} actor stopped (${cause}). Try again.`));
      this.#onDeath?.(error);
    };
    this.worker.on('error', (error) => died(messageOf(error)));
    this.worker.on('exit', (code) => died(`exit code ${code}`));
  }

  /** Why it has ended, if it has. */
  get death(): ForgeError | undefined {
    return this.#death;
  }

  call<Result extends Promise<unknown>>(invoke: (api: Remote<Api>) => Result): Promise<Awaited<Result>> {
    if (this.#death) return Promise.reject(this.#death);
    return new Promise((resolve, reject) => {
      const fail = (error: unknown): void => {
        settle();
        reject(error);
      };
      const settle = (): void => {
        clearTimeout(deadline);
        this.#rejects.delete(fail);
      };
      const deadline = deadlineAfter(CALL_DEADLINE_MS, () =>
        fail(
          new ForgeError('TIMEOUT', `The ${this.#name} actor did not answer. Look for a starved CPU, and try again.`),
        ),
      );
      this.#rejects.add(fail);
      Promise.resolve(invoke(this.#remote)).then(resolve, fail).finally(settle);
    });
  }

  async terminate(reason: ForgeError): Promise<void> {
    this.#fail(reason);
    await this.worker.terminate();
  }

  #fail(error: ForgeError): ForgeError {
    this.#death ??= error;
    for (const reject of this.#rejects) reject(error);
    return error;
  }
}
