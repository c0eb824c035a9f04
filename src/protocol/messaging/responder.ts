import type { Failure } from '../core/errors.js';
import { failed, unhandled } from './failures.js';
import type { Answer, Ask, Request, Respond } from './packets.js';
import { Slice } from './slice.js';

/** Says, at the last moment, whether a request may be handled. It hears when that is over. */
export interface Gate {
  enter(delivery: Delivery): Failure | undefined;
  leave(delivery: Delivery): void;
}

export type ResponderEffect =
  /** Call the handler now. Answer with `next` as soon as the call returns, and with `handled` when it has settled. */
  | { readonly type: 'invoke'; readonly delivery: Delivery }
  /** Its answer is no longer wanted. */
  | { readonly type: 'abandon'; readonly delivery: Delivery }
  /** Answer with `next`, after a turn of the event loop or within this one. */
  | { readonly type: 'resume'; readonly afterTurn: boolean };

/** One request, in the process that is to handle it. */
export class Delivery {
  gate: Gate | undefined;
  hasBegun = false;
  /** Why it was answered before its handler had settled. */
  reason: Failure | undefined;
  #isAnswered = false;

  constructor(
    readonly request: Request,
    private readonly respond: Respond,
    private readonly onAbort: (delivery: Delivery) => void,
  ) {}

  readonly abort = (failure: Failure): void => {
    if (this.#isAnswered) return;
    this.reason = failure;
    this.onAbort(this);
    this.answer(failed(failure, this.hasBegun));
  };

  answer(answer: Answer): void {
    if (this.#isAnswered) return;
    this.#isAnswered = true;
    this.respond(answer);
  }
}

/** Starts this process's handlers, one at a time and in order. Any number may then be running. */
export class Responder {
  readonly topics = new Map<string, Gate | undefined>();
  readonly #waiting = new Set<Delivery>();
  readonly #slice = new Slice();
  #isBusy = false;

  constructor(private readonly context: { readonly nowMs: number; perform(effect: ResponderEffect): void }) {}

  readonly serve: Ask = (request, respond) => {
    const delivery = new Delivery(request, respond, this.#onAbort);
    this.#waiting.add(delivery);
    if (!this.#isBusy) this.#resume();
    return delivery.abort;
  };

  next(afterTurn: boolean): void {
    if (afterTurn) this.#slice.turned(this.context.nowMs);
    for (const delivery of this.#waiting) {
      if (this.#slice.isOver(this.context.nowMs)) return void this.#resume();
      this.#waiting.delete(delivery);
      const { topic } = delivery.request;
      const gate = this.topics.get(topic);
      const refusal = this.topics.has(topic) ? gate?.enter(delivery) : unhandled(delivery.request);
      if (!refusal) {
        delivery.gate = gate;
        delivery.hasBegun = true;
        return void this.context.perform({ type: 'invoke', delivery });
      }
      delivery.abort(refusal);
    }
    this.#isBusy = false;
  }

  handled(delivery: Delivery, answer: Answer): void {
    delivery.answer(answer);
    delivery.gate?.leave(delivery);
  }

  #resume(): void {
    this.#isBusy = true;
    this.context.perform({ type: 'resume', afterTurn: this.#slice.isOver(this.context.nowMs) });
  }

  readonly #onAbort = (delivery: Delivery): void => {
    if (delivery.hasBegun) this.context.perform({ type: 'abandon', delivery });
    else this.#waiting.delete(delivery);
  };
}
