import { MAX_OPEN_CALLS, OpenCalls, TOO_MANY_CALLS } from '../../actors/runtime/open-calls.js';
import type { Clock } from '../../actors/runtime/platform.js';
import type { RunnerActor } from '../../actors/work/runner-actor.js';
import type { Failure } from '../../protocol/core/errors.js';
import { type Cases, handle, type Reply } from '../../protocol/core/operations.js';
import type { Cancellable } from '../../protocol/core/timers.js';
import type { NodeEvent } from '../events.js';
import type { SessionCall, ToNode, ToProcess, Welcome } from './items.js';

/** How long a call waits for a daemon that is away. */
const RESTART_MS = 5000;
const SILENT: Failure = {
  code: 'TIMEOUT',
  message: 'The daemon did not answer, and may still carry the call out. See whether it is paused.',
};

export interface SessionListener {
  readonly notify: RunnerActor['notify'];
  welcome(welcome: Welcome): void;
  event(event: NodeEvent): void;
  leaving(): void;
}

/** A process's end of its session, which goes on through any number of connections. */
export class SessionClient {
  readonly #calls: OpenCalls;
  readonly #sent = new Map<number, Reply>();
  readonly #waiting = new Map<Reply, SessionCall>();
  readonly #items: Cases<ToProcess, (item: ToNode) => void> = {
    welcome: (welcome, send) => {
      this.#send = send;
      this.#patience?.cancel();
      this.listener.welcome(welcome);
      this.listener.notify(welcome.self);
      this.listener.notify({ type: 'linked', isLinked: true });
      // The node knows of no claim until it is renewed, and notices may have been missed.
      this.listener.notify({ type: 'askAgain', isForAll: true });
      for (const [settle, call] of this.#waiting) this.#post(call, settle);
      this.#waiting.clear();
    },
    answer: ({ serial, outcome }) => {
      // This process outlives a node that stops, and the next may be there in time.
      const isStopped = 'failure' in outcome && outcome.failure.code === 'STOPPED';
      this.#sent.get(serial)?.(isStopped ? { failure: this.lost } : outcome);
      this.#sent.delete(serial);
    },
    frame: (frame) => this.listener.notify(frame),
    notice: ({ notice }) => this.listener.notify(notice),
    event: ({ event }) => this.listener.event(event),
    leaving: () => this.listener.leaving(),
  };
  #send: ((item: ToNode) => void) | undefined;
  /** Set while a daemon that was lost may be back soon. */
  #patience: Cancellable | undefined;
  #serials = 0;

  constructor(
    private readonly clock: Clock,
    private readonly lost: Failure,
    private readonly listener: SessionListener,
  ) {
    this.#calls = new OpenCalls(clock, SILENT);
  }

  get isConnected(): boolean {
    return this.#send !== undefined;
  }

  /** `send` is the way back. */
  receive(item: ToProcess, send: (item: ToNode) => void): void {
    handle(this.#items, item, send);
  }

  /** It is lost if the daemon is away. */
  tell(item: ToNode): void {
    this.#send?.(item);
  }

  /** A runner asks again by itself, so its calls do not wait for a restart. */
  call(call: SessionCall, reply: Reply, waitsForRestart: boolean): void {
    if (this.#sent.size + this.#waiting.size >= MAX_OPEN_CALLS) reply({ failure: TOO_MANY_CALLS });
    else if (this.#send) this.#post(call, this.#calls.open(reply));
    else if (waitsForRestart && this.#patience) this.#waiting.set(this.#calls.open(reply), call);
    else this.clock.soon(() => reply({ failure: this.lost }));
  }

  disconnected(): void {
    if (!this.#send) return;
    this.end(this.lost);
    this.#patience = this.clock.at(this.clock.nowMs + RESTART_MS, () => this.end(this.lost));
  }

  end(failure: Failure): void {
    this.#patience?.cancel();
    this.#send = this.#patience = undefined;
    this.#sent.clear();
    this.#waiting.clear();
    this.listener.notify({ type: 'linked', isLinked: false });
    this.#calls.failAll(failure);
  }

  #post(call: SessionCall, settle: Reply): void {
    this.#sent.set(++this.#serials, settle);
    this.#send?.({ type: 'call', serial: this.#serials, call });
  }
}
