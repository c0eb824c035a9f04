import type { Cases } from '../protocol/core/operations.js';
import type { EndpointEffect } from '../protocol/messaging/endpoint.js';
import type { Answer, Request } from '../protocol/messaging/packets.js';
import type { Delivery } from '../protocol/messaging/responder.js';
import type { RunnerInput, RunView } from '../protocol/work/io.js';
import { Shards } from '../protocol/work/shards.js';
import type { Process } from './process.js';

/** One call of a handler. */
export interface SimInvocation {
  readonly delivery: Delivery;
  /** That of its shard. */
  readonly run: RunView | undefined;
  answer(body: string): void;
}

export type SimHandler = (invocation: SimInvocation) => void;

/** An application's requests and handlers. */
export class SimMessages {
  /** By job. */
  readonly ofGroups = new Map<number, SimHandler>();
  readonly effects: Cases<Exclude<EndpointEffect, { type: 'transmit' }>> = {
    resume: ({ afterTurn }) => this.#stepNext({ type: 'next', afterTurn }),
    invoke: ({ delivery }) => {
      const group = delivery.gate instanceof Shards ? delivery.gate : undefined;
      const handler = group ? this.ofGroups.get(group.id) : this.#ofTopics.get(delivery.request.topic);
      const answer = (body: string): void => this.#stepNext({ type: 'handled', delivery, answer: { body } });
      handler?.({ delivery, run: group?.runOf(delivery), answer });
      this.#stepNext({ type: 'next', afterTurn: false });
    },
    abandon: () => undefined,
    replied: ({ call, answer }) => {
      const { answers, done } = this.#calls.get(call) as Sent;
      answers.push(answer);
      if (!answer.hasMore && this.#calls.delete(call)) done(answers);
    },
    drained: () => this.#onDrained?.(),
  };
  readonly #ofTopics = new Map<string, SimHandler>();
  readonly #calls = new Map<number, Sent>();
  #onDrained: (() => void) | undefined;
  #serials = 0;

  constructor(
    private readonly process: Process,
    private readonly step: (input: RunnerInput) => void,
  ) {}

  handle(topic: string, handler: SimHandler): void {
    this.#ofTopics.set(topic, handler);
    this.#stepNext({ type: 'listen', topic, isHandled: true });
  }

  /** With a `job`, it is for a shard of that group. */
  request(request: Request, timeoutMs: number, done: Sent['done'], job?: number): void {
    const call = { call: ++this.#serials, request, timeoutMs };
    this.#calls.set(call.call, { answers: [], done });
    this.#stepNext(job ? { type: 'requestShard', job, ...call } : { type: 'request', ...call });
  }

  drain(done: () => void): void {
    this.#onDrained = done;
    this.step({ type: 'drain' });
  }

  #stepNext(input: RunnerInput): void {
    this.process.runAfter(0, () => this.step(input));
  }
}

interface Sent {
  readonly answers: Answer[];
  done(answers: readonly Answer[]): void;
}
