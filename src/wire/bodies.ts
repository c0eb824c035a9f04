// A message's body is a binary string: one character for each byte. The first says whether the rest is JSON, or the bytes
// themselves. No JSON at all is `undefined`.

import { ForgeError, messageOf } from '../protocol/core/errors.js';
import { MAX_BODY_BYTES } from '../protocol/messaging/packets.js';

const [JSON_KIND, BYTES_KIND] = ['j', 'b'];

const isAscii = (text: string): boolean => Buffer.byteLength(text) === text.length;

export const toBinary = (text: string): string => (isAscii(text) ? text : Buffer.from(text).toString('latin1'));
export const fromBinary = (binary: string): string =>
  isAscii(binary) ? binary : Buffer.from(binary, 'latin1').toString();

export function encodeBody(value: unknown, what: 'The body' | 'The answer'): string {
  const content = value instanceof Uint8Array ? value : toBinary(jsonOf(value, what));
  if (content.length > MAX_BODY_BYTES)
    throw new ForgeError(
      'LIMIT_EXCEEDED',
      `${what} takes ${content.length} bytes, over the limit of 1 MiB. Send it in parts.`,
    );
  if (typeof content === 'string') return JSON_KIND + content;
  return BYTES_KIND + Buffer.from(content.buffer, content.byteOffset, content.length).toString('latin1');
}

export function decodeBody(body: string): unknown {
  const content = body.slice(1);
  if (body[0] !== BYTES_KIND) return content ? JSON.parse(fromBinary(content)) : undefined;
  const bytes = new Uint8Array(content.length);
  Buffer.from(bytes.buffer).write(content, 'latin1');
  return bytes;
}

function jsonOf(value: unknown, what: string): string {
  try {
    const json: string | undefined = ArrayBuffer.isView(value) ? undefined : JSON.stringify(value);
    // JSON would quietly make a Map, an ArrayBuffer or a function into nothing.
    const kind = json === undefined || json === '{}' ? Object.prototype.toString.call(value).slice(8, -1) : 'Object';
    if (kind !== 'Object' && value !== undefined) throw new Error(`it is of type ${kind}`);
    return json ?? '';
  } catch (error) {
    const cause = messageOf(error).split('\n')[0];
    throw new ForgeError('INVALID_ARGUMENT', `${what} cannot be sent (${cause}). Give JSON or a Uint8Array.`);
  }
}
