import { MessageChannel, type MessagePort, type Worker } from 'node:worker_threads';
import { type Remote, transfer, wrap } from 'comlink';
import { messageOf, type Outcome } from '../../protocol/core/errors.js';
import type { Reply } from '../../protocol/core/operations.js';
import type { ActorServer, Numbered } from './actor-server.js';
import { Channel } from './channel.js';
import { systemClock } from './clocks.js';
import { endpointOf } from './endpoint.js';
import { GuardedWorker } from './guarded-worker.js';
import {
  type ActorClient,
  type ActorDefinition,
  type ActorListener,
  type Platform,
  type Port,
  within,
} from './platform.js';
import { ENTRY, THREAD_OPTIONS } from './thread-options.js';

const MAX_START_MS = 20_000;
const MAX_CLOSE_MS = 600;

const preloaded = new Map<ActorDefinition, ActorThread>();

/** One run of an actor, on a worker thread. */
export class ActorThread implements ActorClient {
  readonly worker: Worker;
  readonly #remote: Remote<ActorServer>;
  readonly #port: MessagePort;
  readonly #replies = new Map<number, Reply>();
  readonly #death: Promise<unknown>;
  #serials = 0;
  #listener: ActorListener<never> | undefined;
  #starting: Promise<unknown> | undefined;
  #ending: Promise<unknown> | undefined;

  /** Lets an actor's code load on another core while this thread loads its own. The next `spawn` takes it over. */
  static preload(definition: ActorDefinition): void {
    // The node's start checks its permissions first, and names what is missing.
    if (process.permission) return;
    const thread = new ActorThread(definition);
    thread.worker.once('exit', () => preloaded.delete(definition)).unref();
    preloaded.set(definition, thread);
  }

  static spawn<Report>(definition: ActorDefinition, listener: ActorListener<Report>): ActorThread {
    const thread = preloaded.get(definition) ?? new ActorThread(definition);
    preloaded.delete(definition);
    thread.worker.ref();
    thread.#listener = listener;
    return thread;
  }

  private constructor({ name, module }: ActorDefinition) {
    const { port1, port2 } = new MessageChannel();
    this.worker = new GuardedWorker(ENTRY, {
      ...THREAD_OPTIONS,
      argv: [module],
      name: `forge-${name}`,
      workerData: port2,
      transferList: [port2],
    });
    this.#remote = wrap(endpointOf(port1));
    this.#port = port1.on('message', ({ serial, body }: Numbered<Outcome>) => {
      const reply = serial && this.#replies.get(serial);
      if (reply && this.#replies.delete(serial)) reply(body as Outcome);
    });
    new Channel<never, never>(systemClock, (report) => this.#listener?.report(report)).attach(port1);
    // The worker alone decides whether this keeps the process alive.
    port1.unref();
    this.#death = new Promise((resolve) => {
      const died = (cause: string): void => {
        resolve(cause);
        const message = `The ${name} actor stopped (${cause}). Try again.`;
        if (!this.#ending) this.#listener?.died({ code: 'ACTOR_FAILED', message });
      };
      this.worker.on('error', (error) => died(messageOf(error))).on('exit', (code) => died(`exit code ${code}`));
    });
  }

  start(options: object, reply: Reply): void {
    this.#starting = this.#remote.start(options).then(reply);
  }

  call(call: object, reply: Reply): void {
    this.#replies.set(++this.#serials, reply);
    this.#port.postMessage({ serial: this.#serials, body: call });
  }

  attach(port: Port, to: string): void {
    void this.#remote.attach(transfer(port, [port as unknown as MessagePort]), to);
  }

  end(done: () => void): void {
    // A start that is under way may open what only `close` frees.
    this.#ending ??= within(systemClock, MAX_START_MS, this.#starting, this.#death)
      .then(() => within(systemClock, MAX_CLOSE_MS, this.#starting && this.#remote.close(), this.#death))
      .then(() => this.worker.terminate());
    void this.#ending.then(done);
  }
}

/** The real machine. */
export const threads: Platform = {
  clock: systemClock,
  random: () => Math.random(),
  spawn: ActorThread.spawn,
  link() {
    const { port1, port2 } = new MessageChannel();
    return [port1, port2];
  },
};
