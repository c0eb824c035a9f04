import { failureOf } from '../protocol/core/errors.js';
import { refuseIf } from '../protocol/core/limits.js';
import type { AsyncHandlers } from '../protocol/core/operations.js';
import type { AnswerBody, MESSAGE_OPERATIONS } from '../protocol/messaging/operations.js';
import type { MessageMethods } from './messages.js';

/** Messages for the socket's HTTP, whose JSON has no bytes. */
export function messageHandlers(node: MessageMethods): AsyncHandlers<typeof MESSAGE_OPERATIONS, 'node'> {
  return {
    request: async ({ id, topic, timeoutMs, ...given }, signal) =>
      answerBodyOf(await node.request(id, topic, bodyOf(given), { timeoutMs, signal })),

    async broadcast({ topic, tags, timeoutMs, ...given }, signal) {
      const answers = await node.broadcast(topic, bodyOf(given), { tags, timeoutMs, signal });
      return answers.map(({ id, value, error }) =>
        error ? { id, error: failureOf(error) } : { id, ...answerBodyOf(value) },
      );
    },
  };
}

function bodyOf({ body, bytes }: { body?: unknown; bytes?: string }): unknown {
  refuseIf(
    'A message',
    body === undefined || bytes === undefined ? undefined : 'has both "body" and "bytes": keep one',
  );
  return bytes === undefined ? body : Buffer.from(bytes, 'base64');
}

function answerBodyOf(value: unknown): AnswerBody {
  return value instanceof Uint8Array ? { bytes: Buffer.from(value).toString('base64') } : { value };
}
