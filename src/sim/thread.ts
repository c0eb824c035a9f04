import { Channel } from '../actors/runtime/channel.js';
import type { Actor, ActorClient, ActorListener, Clock, Port } from '../actors/runtime/platform.js';
import type { Reply } from '../protocol/core/operations.js';
import type { Cancellable } from '../protocol/core/timers.js';
import type { Process } from './process.js';

/** From one thread to another. */
export const THREAD_HOP_MS = 0.1;

/** One end of a link. What is sent waits until the far end has been attached. */
export class SimPort implements Port {
  far = this;
  thread: SimThread | undefined;
  #listener: ((message: object) => void) | undefined;
  readonly #early: unknown[] = [];

  static pair(): [SimPort, SimPort] {
    const [a, b] = [new SimPort(), new SimPort()];
    return [Object.assign(a, { far: b }), Object.assign(b, { far: a })];
  }

  postMessage(message: unknown): void {
    if (this.thread?.isAlive !== false) this.far.#deliver(message);
  }

  on(_: string, listener: (message: object) => void): void {
    this.#listener = listener;
    for (const message of this.#early.splice(0)) this.#deliver(message);
  }

  close(): void {
    this.#listener = () => undefined;
  }

  #deliver(message: unknown): void {
    if (!this.#listener) this.#early.push(message);
    else if (this.thread?.hasHops) this.thread.hop(() => this.#listener?.(message as object));
    else if (this.thread?.isAlive !== false) this.#listener(message as object);
  }
}

export interface ThreadSetup {
  readonly process: Process;
  readonly listener: ActorListener<never>;
  /** How long its code takes to load. */
  readonly loadMs: number;
  /** Without, what is sent to it is read at once. That spares the busiest link, to the network, an event for each packet. */
  readonly hasHops: boolean;
  create(options: never, thread: SimThread, host: Channel<never, unknown>): Actor<never>;
}

/** One run of a real actor, on its process's clock. It can crash, and all that it was to do goes with it. */
export class SimThread implements ActorClient, Clock {
  /** Frees what it held. */
  onEnd: (() => void) | undefined;
  actor: Actor<never> | undefined;
  readonly hasHops: boolean;
  #hasEnded = false;

  constructor(private readonly setup: ThreadSetup) {
    this.hasHops = setup.hasHops;
  }

  get isAlive(): boolean {
    return !this.#hasEnded && this.setup.process.state !== 'ended';
  }

  get nowMs(): number {
    return this.setup.process.nowMs;
  }

  at(atMs: number, action: () => void): Cancellable {
    return this.setup.process.at(atMs, () => this.#hasEnded || action());
  }

  soon(action: () => void): void {
    action();
  }

  next(action: () => void): void {
    action();
  }

  /** For what comes from another thread, so that a step never runs inside another. */
  hop(action: () => void): void {
    this.setup.process.runAfter(THREAD_HOP_MS, () => this.#hasEnded || action());
  }

  /** On true time, and even while the process is paused: it is for what the kernel does. */
  after(delayMs: number, action: () => void): void {
    this.setup.process.trueClock.after(delayMs, () => this.isAlive && action());
  }

  start(options: object, reply: Reply): void {
    const { process, listener, loadMs, create } = this.setup;
    const [here, there] = SimPort.pair();
    const host = new Channel<never, unknown>(this);
    const begin = (): void => {
      this.actor = create(options as never, this, host);
      reply({ value: undefined });
    };
    host.attach(Object.assign(here, { thread: this }));
    new Channel<never, never>(process, listener.report).attach(there);
    if (loadMs > 0) this.at(this.nowMs + loadMs, begin);
    else begin();
  }

  call(call: object, reply: Reply): void {
    const answer: Reply = (outcome) => (this.hasHops ? this.hop(() => reply(outcome)) : reply(outcome));
    const handle = (): void => this.actor?.handle(call as never, answer);
    if (this.hasHops) this.hop(handle);
    else if (this.isAlive) handle();
  }

  attach(port: Port, to: string): void {
    (port as SimPort).thread = this;
    if (this.isAlive) this.actor?.attach?.(port, to);
  }

  end(done: () => void): void {
    if (this.isAlive) this.onEnd?.();
    this.#hasEnded = true;
    done();
  }

  crash(): void {
    const failure = { code: 'ACTOR_FAILED', message: 'The actor was made to crash.' } as const;
    if (this.isAlive)
      this.end(() => this.setup.process.runAfter(THREAD_HOP_MS, () => this.setup.listener.died(failure)));
  }
}
