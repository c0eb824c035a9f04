import type { Failure } from '../core/errors.js';
import type { Cases } from '../core/operations.js';
import type { Timer } from '../core/timers.js';
import { DISCONNECTED, refuseAsStopped, STOPPED, TIMED_OUT } from './failures.js';
import { Lanes } from './lanes.js';
import { Link } from './link.js';
import {
  type Abort,
  type Answer,
  type Ask,
  DRAIN_MS,
  PARTING_MS,
  type Packet,
  type Request,
  type Turns,
} from './packets.js';
import { Quota } from './quota.js';
import { type Delivery, type Gate, Responder, type ResponderEffect } from './responder.js';

const MAX_REQUESTS = 10_000;
/** Half of what its node carries. */
const MAX_MIB = 128;
/** After a timeout, the router has this long to say how far the request got. */
const GRACE_MS = 250;
/** And this long to name who has not answered a broadcast, which may be thousands. */
const BROADCAST_GRACE_MS = 2500;

/** The host names each call by an id of its own. */
export interface Call {
  readonly call: number;
  readonly request: Request;
  readonly timeoutMs: number;
}

export type EndpointInput =
  | ({ readonly type: 'request' } & Call)
  | { readonly type: 'cancel'; readonly call: number }
  | { readonly type: 'listen'; readonly topic: string; readonly isHandled: boolean }
  /** The stream to the node's router has opened, or has ended. */
  | { readonly type: 'linked'; readonly isLinked: boolean }
  | { readonly type: 'frame'; readonly frame: readonly Packet[] }
  | { readonly type: 'next'; readonly afterTurn: boolean }
  | { readonly type: 'handled'; readonly delivery: Delivery; readonly answer: Answer }
  | { readonly type: 'drain' };

export type EndpointEffect =
  | ResponderEffect
  | { readonly type: 'transmit'; readonly frame: readonly Packet[] }
  | { readonly type: 'replied'; readonly call: number; readonly answer: Answer }
  | { readonly type: 'drained' };

export interface EndpointContext extends Turns {
  perform(effect: EndpointEffect): void;
}

/** One process's part in messaging: its requests and their deadlines, and its handlers. */
export class Endpoint {
  readonly inputs: Cases<EndpointInput> = {
    request: (call) => this.call(call, this.#lanes.ask),
    cancel: ({ call }) => this.#calls.get(call)?.(STOPPED),
    listen: ({ topic, isHandled }) => {
      this.listen(topic, isHandled);
      // Now, so that it is ahead of any request that this program goes on to cause.
      this.#link?.review();
    },
    linked: ({ isLinked }) => (isLinked && !this.#hasStopped ? this.#open() : this.#close(DISCONNECTED)),
    frame: ({ frame }) => this.#link?.receive(frame),
    next: ({ afterTurn }) => this.#responder.next(afterTurn),
    handled: ({ delivery, answer }) => this.#responder.handled(delivery, answer),
    drain: () => {
      for (const topic of this.#responder.topics.keys()) this.listen(topic, false);
      this.#deadline = this.context.after(DRAIN_MS, () => this.#finish());
    },
  };
  readonly #calls = new Map<number, Abort>();
  readonly #quota = new Quota(MAX_REQUESTS, MAX_MIB);
  readonly #lanes = new Lanes();
  readonly #responder: Responder;
  #link: Link | undefined;
  /** Set while it drains. */
  #deadline: Timer | undefined;
  /** Set while its `bye` is unanswered. */
  #parting: Timer | undefined;
  #hasStopped = false;

  constructor(private readonly context: EndpointContext) {
    this.#responder = new Responder(context);
  }

  get isIdle(): boolean {
    return this.#calls.size === 0 && !this.#deadline && !this.#parting;
  }

  /** Only one process handles a topic with a gate. If that is this process, the request skips the router. */
  readonly ask: Ask = (request, respond) =>
    (this.#responder.topics.get(request.topic) ? this.#responder.serve : this.#lanes.ask)(request, respond);

  call({ call, request, timeoutMs }: Call, ask: Ask): void {
    const { context } = this;
    let isOver = false;
    let timer = context.after(timeoutMs, () => {
      timer = context.after(request.isBroadcast ? BROADCAST_GRACE_MS : GRACE_MS, () => abort(TIMED_OUT));
      abort(TIMED_OUT, true);
    });
    const abort = this.#quota.ask(this.#hasStopped ? refuseAsStopped : ask, request, (answer) => {
      isOver = !answer.hasMore;
      if (isOver) {
        timer.cancel();
        this.#calls.delete(call);
      }
      context.perform({ type: 'replied', call, answer });
    });
    if (!isOver) this.#calls.set(call, abort);
  }

  listen(topic: string, isHandled: boolean, gate?: Gate): void {
    if (isHandled) this.#responder.topics.set(topic, gate);
    else this.#responder.topics.delete(topic);
    this.#link?.send({ type: 'topic', topic, isHandled });
  }

  /** Called at the end of each step. */
  settle(): void {
    if (this.#deadline && this.#calls.size === 0 && !this.#link?.load && this.#link?.isFlushed !== false)
      this.#finish();
  }

  #open(): void {
    this.#link = new Link(this.context, {
      serve: this.#responder.serve,
      transmit: (frame) => this.context.perform({ type: 'transmit', frame }),
      ended: () => this.#close(DISCONNECTED),
    });
    for (const topic of this.#responder.topics.keys()) this.#link.send({ type: 'topic', topic, isHandled: true });
    this.#lanes.link = this.#link;
  }

  #close(failure: Failure): void {
    const link = this.#link;
    this.#link = this.#lanes.link = undefined;
    link?.close(failure);
    if (!this.#parting) return;
    this.#parting.cancel();
    this.#parting = undefined;
    this.context.perform({ type: 'drained' });
  }

  #finish(): void {
    this.#deadline?.cancel();
    this.#deadline = undefined;
    this.#hasStopped = true;
    // The last first, so that none that waits is sent in the place of another.
    for (const abort of [...this.#calls.values()].reverse()) abort(STOPPED);
    this.#parting = this.context.after(PARTING_MS, () => this.#close(STOPPED));
    if (this.#link) this.#link.sayBye(STOPPED);
    else this.#close(STOPPED);
  }
}
