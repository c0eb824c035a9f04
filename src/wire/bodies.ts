// A message's body: a byte that says which kind it is, then JSON or the bytes themselves. No JSON at all is `undefined`.

import { ForgeError, messageOf } from '../protocol/core/errors.js';
import { MAX_BODY_BYTES } from '../protocol/messaging/packets.js';

const JSON_KIND = 'j';
const BYTES_KIND = Buffer.from('b');

/** It is a copy, so its sender may go on to change the value. */
export function encodeBody(value: unknown, what: 'The body' | 'The answer'): Uint8Array {
  const isBytes = value instanceof Uint8Array;
  const json = isBytes ? '' : jsonOf(value, what);
  const length = isBytes ? value.length : Buffer.byteLength(json);
  if (length > MAX_BODY_BYTES)
    throw new ForgeError('LIMIT_EXCEEDED', `${what} takes ${length} bytes, over the limit of 1 MiB. Send it in parts.`);
  return isBytes ? Buffer.concat([BYTES_KIND, value]) : Buffer.from(JSON_KIND + json);
}

export function decodeBody(body: Uint8Array): unknown {
  if (body[0] === BYTES_KIND[0]) return new Uint8Array(body.subarray(1));
  return body.length > 1
    ? JSON.parse(Buffer.from(body.buffer, body.byteOffset, body.length).toString('utf8', 1))
    : undefined;
}

function jsonOf(value: unknown, what: string): string {
  // JSON would quietly make these into something else.
  const isMangled =
    ['function', 'symbol'].includes(typeof value) ||
    ArrayBuffer.isView(value) ||
    [ArrayBuffer, Map, Set, Promise].some((kind) => value instanceof kind);
  try {
    if (isMangled) throw new Error(`it is ${Object.prototype.toString.call(value)}`);
    return JSON.stringify(value) ?? '';
  } catch (error) {
    const cause = messageOf(error).split('\n')[0];
    throw new ForgeError('INVALID_ARGUMENT', `${what} cannot be sent (${cause}). Give JSON or a Uint8Array.`);
  }
}
