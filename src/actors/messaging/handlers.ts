import { ForgeError, failureOf } from '../../protocol/core/errors.js';
import type { Cases } from '../../protocol/core/operations.js';
import { quote } from '../../protocol/core/text.js';
import { failed } from '../../protocol/messaging/failures.js';
import type { Answer } from '../../protocol/messaging/packets.js';
import type { Delivery, ResponderEffect } from '../../protocol/messaging/responder.js';
import type { RunnerInput, RunView } from '../../protocol/work/io.js';
import { Shards } from '../../protocol/work/shards.js';
import { decodeBody, encodeBody } from '../../wire/bodies.js';
import { inMicrotask } from '../runtime/clocks.js';
import type { Clock } from '../runtime/platform.js';
import { describeThrown } from '../work/jobs.js';

const MAX_HANDLERS = 1000;

/** What a handler is given beside the body. */
export interface MessageContext {
  /** The id of the member that sent it. */
  readonly from: string;
  /** Aborts, with a `ForgeError`, when the answer is no longer wanted. */
  readonly signal: AbortSignal;
}

export type Handler = (body: unknown, invocation: Invocation) => unknown;

/** One call of a handler. */
export class Invocation {
  /** Made only if someone looks, since it costs more than the rest of a request. */
  #aborter: AbortController | undefined;

  /** `run` is that of the shard, for a request to one. */
  constructor(
    readonly delivery: Delivery,
    readonly run: RunView | undefined,
  ) {}

  get signal(): AbortSignal {
    this.#aborter ??= new AbortController();
    this.abortIfDue();
    return this.#aborter.signal;
  }

  abortIfDue(): void {
    if (this.delivery.reason) this.#aborter?.abort(ForgeError.from(this.delivery.reason));
  }
}

/** Calls users' handlers and aborts their signals, as the runner says. Nothing that they throw gets past it. */
export class Handlers {
  /** By job. */
  readonly ofGroups = new Map<number, Handler>();
  readonly effects: Cases<ResponderEffect> = {
    // `#next` calls the handler straight after this step, so that nothing comes between the check of the lease and the call.
    invoke: ({ delivery }) => {
      this.#due = delivery;
    },
    abandon: ({ delivery }) => {
      const invocation = this.#running.get(delivery);
      this.#running.delete(delivery);
      inMicrotask(() => invocation?.abortIfDue());
    },
    resume: ({ afterTurn }) => (afterTurn ? this.clock.soon(() => this.#next(true)) : this.clock.next(this.#next)),
  };
  readonly #ofTopics = new Map<string, Handler>();
  readonly #running = new Map<Delivery, Invocation>();
  #due: Delivery | undefined;

  constructor(
    private readonly step: (input: RunnerInput) => void,
    private readonly clock: Clock,
  ) {}

  /** Returns how to remove it. */
  add(topic: string, handler: Handler): () => void {
    if (this.#ofTopics.has(topic))
      throw new ForgeError(
        'INVALID_ARGUMENT',
        `This process handles ${quote(topic)} already. Stop that handler first.`,
      );
    if (this.#ofTopics.size >= MAX_HANDLERS)
      throw new ForgeError(
        'LIMIT_EXCEEDED',
        `This process has ${MAX_HANDLERS} handlers, which is the limit. Stop some.`,
      );
    this.#ofTopics.set(topic, handler);
    this.step({ type: 'listen', topic, isHandled: true });
    return () => {
      if (this.#ofTopics.get(topic) === handler && this.#ofTopics.delete(topic))
        this.step({ type: 'listen', topic, isHandled: false });
    };
  }

  readonly #next = (afterTurn = false): void => {
    this.step({ type: 'next', afterTurn });
    const delivery = this.#due;
    if (!delivery) return;
    this.#due = undefined;
    void this.#invoke(delivery);
    this.clock.next(this.#next);
  };

  async #invoke(delivery: Delivery): Promise<void> {
    const { gate, request } = delivery;
    const group = gate instanceof Shards ? gate : undefined;
    const handler = (group ? this.ofGroups.get(group.id) : this.#ofTopics.get(request.topic)) as Handler;
    const invocation = new Invocation(delivery, group?.runOf(delivery));
    let answer: Answer;
    this.#running.set(delivery, invocation);
    try {
      answer = answerOf(await handler(decodeBody(request.body), invocation));
    } catch (thrown) {
      answer = failed({ code: 'HANDLER_FAILED', message: `It threw: ${describeThrown(thrown)}.` }, true);
    }
    this.#running.delete(delivery);
    this.step({ type: 'handled', delivery, answer });
  }
}

function answerOf(value: unknown): Answer {
  try {
    return { body: encodeBody(value, 'The answer') };
  } catch (error) {
    const { code, message } = failureOf(error);
    return failed({ code: code === 'LIMIT_EXCEEDED' ? code : 'HANDLER_FAILED', message: message.slice(0, 1000) }, true);
  }
}
