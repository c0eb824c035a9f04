import * as v from 'valibot';
import type { Failure } from '../core/errors.js';
import type { Operations } from '../core/operations.js';
import { memberId, name, only, returns, tags } from '../core/schemas.js';
import { MAX_TIMEOUT_MS } from './packets.js';

export const timeoutMs = v.optional(v.pipe(v.number(), v.minValue(1), v.maxValue(MAX_TIMEOUT_MS)));

/** A handler's answer over HTTP. It has neither field if the handler returned nothing. */
export interface AnswerBody {
  readonly value?: unknown;
  /** In base64, if it returned a Uint8Array. */
  readonly bytes?: string;
}

/** `error` stands in place of an answer. */
export interface MemberAnswer extends AnswerBody {
  readonly id: string;
  readonly error?: Failure;
}

const message = {
  topic: name,
  body: v.optional(v.unknown()),
  bytes: v.optional(
    v.pipe(
      v.string(),
      v.regex(/^[A-Za-z0-9+/]*={0,2}$/, 'must be base64'),
      v.check(({ length }) => length % 4 === 0, 'must be base64'),
    ),
  ),
  timeoutMs,
};
const row = { owner: 'node', mayWait: true, maxConcurrent: 1024 } as const;

/** For programs in any language. The library sends its messages through its own runner. */
export const MESSAGE_OPERATIONS = {
  request: {
    ...row,
    summary: 'Asks one handler on a member, at most once. Give JSON as `body`, or base64 as `bytes`.',
    input: only({ id: memberId, ...message }),
    result: returns<AnswerBody>(),
  },
  broadcast: {
    ...row,
    summary: 'Asks every handler on every live member that has these tags. Whoever does not answer is listed with why.',
    input: only({ ...message, tags: v.optional(tags) }),
    result: returns<MemberAnswer[]>(),
  },
} as const satisfies Operations;
