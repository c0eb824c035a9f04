import * as v from 'valibot';
import type { Invocation, MessageContext } from '../actors/messaging/handlers.js';
import { ForgeError } from '../protocol/core/errors.js';
import { nameProblem, refuseIf } from '../protocol/core/limits.js';
import { argument, memberId, only, tags } from '../protocol/core/schemas.js';
import { timeoutMs } from '../protocol/messaging/operations.js';
import type { MessageMethods, RequestOptions } from './messages.js';
import { aFunction, optionsOf, signal } from './options.js';
import type { WorkHost } from './work-host.js';

const requestOptions = only({ timeoutMs, signal });
const broadcastOptions = only({ timeoutMs, signal, tags: v.optional(tags) });

export function messageMethods(work: WorkHost): MessageMethods {
  return {
    handle(topic, handler) {
      argument('The handler', aFunction, handler);
      const stop = work
        .runner('handler')
        .handlers.add(topicOf(topic), (body, call) => handler(body as never, contextOf(call)));
      return { stop, [Symbol.dispose]: stop, [Symbol.asyncDispose]: async () => stop() };
    },

    request: (id, topic, body, options) =>
      sending(() => {
        const terms = {
          member: argument('The member id', memberId, id),
          topic: topicOf(topic),
          ...requestTerms(options),
        };
        return work.runner('request').messages.request(terms, body);
      }),

    broadcast: (topic, body, options) =>
      sending(() => {
        const terms = { topic: topicOf(topic), ...optionsOf(broadcastOptions, options) };
        return work.runner('request').messages.broadcast(terms, body);
      }),
  };
}

export function requestTerms(options: RequestOptions | undefined): RequestOptions | undefined {
  return options === undefined ? undefined : optionsOf(requestOptions, options);
}

/** What is refused before it is sent also says that no handler ran. */
export function sending<Value>(send: () => Promise<unknown>): Promise<Value> {
  try {
    return send() as Promise<Value>;
  } catch (error) {
    return Promise.reject(error instanceof ForgeError ? Object.assign(error, { mayHaveRun: false }) : error);
  }
}

export function contextOf(call: Invocation): MessageContext {
  return {
    from: call.delivery.request.member as string,
    get signal() {
      return call.signal;
    },
  };
}

function topicOf(topic: string): string {
  refuseIf('The topic', typeof topic === 'string' ? nameProblem(topic) : 'must be text');
  return topic;
}
