import { type Failure, ForgeError, failureOf } from '../../protocol/core/errors.js';
import type { Cases } from '../../protocol/core/operations.js';
import { byId, quote } from '../../protocol/core/text.js';
import type { EndpointEffect } from '../../protocol/messaging/endpoint.js';
import { failed } from '../../protocol/messaging/failures.js';
import { type Answer, DEFAULT_TIMEOUT_MS, type Request } from '../../protocol/messaging/packets.js';
import type { RunnerInput } from '../../protocol/work/io.js';
import { decodeBody, encodeBody } from '../../wire/bodies.js';
import { onAbort } from '../runtime/on-abort.js';

/** Of all the answers to one broadcast. */
const MAX_ANSWERS_MIB = 256;
const TOO_MUCH: Failure = {
  code: 'LIMIT_EXCEEDED',
  message: `The answers come to over ${MAX_ANSWERS_MIB} MiB, which is the limit. Ask for less.`,
};

/** One handler's answer to a broadcast, or why there is none. `id` is that of its member. */
export type BroadcastAnswer<Value = unknown> =
  | { readonly id: string; readonly value: Value; readonly error?: undefined }
  | { readonly id: string; readonly error: ForgeError; readonly value?: undefined };

export interface Terms extends Omit<Request, 'body'> {
  readonly timeoutMs?: number;
  readonly signal?: AbortSignal;
  /** For a request to a shard. */
  readonly job?: number;
}

/** Turns one thread's requests into promises. */
export class Messages {
  readonly effects: Cases<Extract<EndpointEffect, { type: 'replied' | 'drained' }>> = {
    replied: ({ call, answer }) => this.#readers.get(call)?.(answer),
    drained: () => this.#onDrained?.(),
  };
  readonly #readers = new Map<number, (answer: Answer) => void>();
  #onDrained: (() => void) | undefined;
  #serials = 0;

  constructor(private readonly step: (input: RunnerInput) => void) {}

  request(terms: Terms, body: unknown): Promise<unknown> {
    return this.#send(terms, body, (answer) => resultOf(answer, terms));
  }

  broadcast(terms: Terms, body: unknown): Promise<BroadcastAnswer[]> {
    const answers: BroadcastAnswer[] = [];
    let bytes = 0;
    return this.#send({ ...terms, isBroadcast: true }, body, (answer) => {
      const { member: id, failure, hasMore } = answer;
      bytes += answer.body?.length ?? 0;
      // With no member, it is the broadcast itself that has failed.
      if (id === undefined && failure)
        throw errorOf({ ...failure, mayHaveRun: failure.mayHaveRun || answers.length > 0 }, terms);
      try {
        const kept = answer.body && bytes > MAX_ANSWERS_MIB * 2 ** 20 ? failed(TOO_MUCH, true) : answer;
        if (id !== undefined) answers.push({ id, value: resultOf(kept, { ...terms, member: id }) });
      } catch (error) {
        answers.push({ id: id as string, error: error as ForgeError });
      }
      return hasMore ? answers : answers.sort(byId);
    });
  }

  drain(): Promise<void> {
    return new Promise((resolve) => {
      this.#onDrained = resolve;
      this.step({ type: 'drain' });
    });
  }

  /** It settles with what `read` makes of the last answer. */
  #send<Result>(terms: Terms, value: unknown, read: (answer: Answer) => Result): Promise<Result> {
    return new Promise((resolve, reject) => {
      const { topic, member, isBroadcast, tags, key, shard, job, signal, timeoutMs = DEFAULT_TIMEOUT_MS } = terms;
      signal?.throwIfAborted();
      const request = { topic, body: bodyOf(value, terms), member, isBroadcast, tags, key, shard };
      const call = ++this.#serials;
      const forget =
        signal &&
        onAbort(signal, () => {
          reject(signal.reason);
          this.step({ type: 'cancel', call });
        });
      this.#readers.set(call, (answer) => {
        if (!answer.hasMore && this.#readers.delete(call)) forget?.();
        try {
          const result = read(answer);
          if (!answer.hasMore) resolve(result);
        } catch (error) {
          reject(error);
        }
      });
      this.step(
        job ? { type: 'requestShard', job, call, request, timeoutMs } : { type: 'request', call, request, timeoutMs },
      );
    });
  }
}

function bodyOf(value: unknown, terms: Terms): string {
  try {
    return encodeBody(value, 'The body');
  } catch (error) {
    throw errorOf({ ...failureOf(error), mayHaveRun: false }, terms);
  }
}

function resultOf({ body, failure }: Answer, terms: Terms): unknown {
  if (failure) throw errorOf(failure, terms);
  return body && decodeBody(body);
}

function errorOf({ code, message, mayHaveRun }: Failure, { topic, member, shard }: Terms): ForgeError {
  const to = member === undefined ? '' : ` to ${quote(member)}`;
  const what =
    shard === undefined ? `The message ${quote(topic)}${to}` : `A request to shard ${shard} of ${quote(topic)}`;
  const outcome = mayHaveRun ? 'its handler may have run' : 'no handler ran';
  return ForgeError.from({ code, message: `${what} failed, and ${outcome}. ${message}`, mayHaveRun });
}
