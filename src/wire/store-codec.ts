// A shared store holds JSON, in ASCII, so that it reads back alike whatever a database's encoding is.

import * as v from 'valibot';
import { ForgeError } from '../protocol/core/errors.js';
import { type Head, STORE_FORMAT, type StoreRequest } from '../protocol/quorum/store/head.js';
import { change, count, objectOf, text } from './changes.js';

export interface TextSwap {
  readonly type: 'swap';
  readonly expected: string | undefined;
  readonly head: string;
  readonly record?: { readonly key: number; readonly text: string };
  /** The records with lower keys are no longer needed. */
  readonly dropBelow?: number;
}

export type TextRequest = Exclude<StoreRequest, { type: 'swap' }> | TextSwap;

const headSchema = objectOf<Head>({
  formatVersion: v.literal(STORE_FORMAT),
  generation: count,
  group: count,
  term: count,
  termId: count,
  index: count,
  since: count,
  serial: count,
  first: count,
  last: count,
  leader: text,
  boot: count,
  addr: text,
  promiseMs: count,
  challenge: v.optional(v.object({ id: count, alive: count })),
});
const recordSchema = v.array(change);

export function textOf(value: unknown): string {
  return JSON.stringify(value).replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

export function encodeRequest(request: StoreRequest): TextRequest {
  if (request.type !== 'swap') return request;
  const { type, expected, head, record } = request;
  return {
    type,
    expected: expected && textOf(expected),
    head: textOf(head),
    record: record && { key: record.key, text: textOf(record.commands) },
    dropBelow: head.first === expected?.first ? undefined : head.first,
  };
}

export function decodeAnswer(request: StoreRequest, answer: unknown): unknown {
  if (request.type === 'swap' || answer === undefined) return answer;
  try {
    if (request.type === 'readHead') {
      // Not a copy: it must encode to the same text again, with any field that a later version has added.
      const head: unknown = JSON.parse(answer as string);
      if (v.is(headSchema, head) && textOf(head) === answer) return head;
    } else if ((answer as string[]).length === request.last - request.first + 1) {
      return (answer as string[]).flatMap((record) => v.parse(recordSchema, JSON.parse(record)));
    }
  } catch {
    // Named below.
  }
  // A sound log is cut short too, if its leader compacts it during the read.
  const cause = request.type === 'readHead' ? 'head' : 'log';
  throw new ForgeError(
    'STATE_DAMAGED',
    `This cluster’s ${cause} in the store could not be read, and will be tried again. If that lasts, it is in a later format, so upgrade this node. Or it has been edited: then delete the cluster’s rows or keys while its nodes run, and they begin a new generation.`,
  );
}
