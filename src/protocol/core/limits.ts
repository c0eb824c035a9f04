import { ForgeError } from './errors.js';
import { byteLength, quote } from './text.js';

export const MAX_MEMBERS = 20_000;
/** An id, a cluster name or a lease name. */
export const MAX_NAME_BYTES = 128;
export const MAX_TAGS = 32;
/** All of a member's tag keys and values together. */
export const MAX_TAG_BYTES = 512;
export const MAX_REASON_BYTES = 256;
export const MAX_SEEDS = 256;
export const MAX_WATCHERS = 10;
/** Above the largest majority, which is 6 of `MAX_WATCHERS`. */
export const MAX_REPORTS = 8;
export const MAX_DATAGRAM_BYTES = 1400;
/** What is sent stays under this, which with its headers fits the least MTU that IPv6 allows. */
export const SAFE_DATAGRAM_BYTES = 1232;
export const MAX_FRAME_BYTES = 128 * 1024;
/** Bytes alone are no bound: an empty entry takes two on the wire and a hundred in memory. */
export const MAX_ENTRIES_PER_MESSAGE = 2000;

// Each check returns what is wrong, or nothing. Text must be well formed because a lone surrogate
// does not survive UTF-8, and two nodes would then hold different records for ever.

export function nameProblem(name: string): string | undefined {
  if (name !== '' && byteLength(name) <= MAX_NAME_BYTES && !/[\p{Cc}\p{Cs}]/u.test(name)) return undefined;
  return `must be 1 to ${MAX_NAME_BYTES} bytes of text with no control characters`;
}

/** Strings that a member tells every other, by name. */
export type Tags = Readonly<Record<string, string>>;

export function tagsProblem(tags: Tags): string | undefined {
  const entries = Object.entries(tags);
  if (entries.length > MAX_TAGS) return `are ${entries.length}, over the limit of ${MAX_TAGS}: remove some`;
  let bytes = 0;
  for (const [key, value] of entries) {
    if (key === '' || key === '__proto__' || key.includes('=') || !key.isWellFormed()) {
      return `cannot have the key ${quote(key)}: use a non-empty name without "="`;
    }
    if (typeof value !== 'string' || !value.isWellFormed()) return `need text as the value of ${quote(key)}`;
    bytes += byteLength(key) + byteLength(value);
  }
  return bytes > MAX_TAG_BYTES ? `take ${bytes} bytes, over the limit of ${MAX_TAG_BYTES}: shorten them` : undefined;
}

export function hasTags(tags: Tags, wanted: Tags): boolean {
  for (const key in wanted) if (tags[key] !== wanted[key]) return false;
  return true;
}

export function reasonProblem(reason: string): string | undefined {
  if (byteLength(reason) <= MAX_REASON_BYTES && reason.isWellFormed()) return undefined;
  return `must be at most ${MAX_REASON_BYTES} bytes of text: shorten it`;
}

export function refuseIf(subject: string, problem: string | undefined): void {
  if (problem) throw new ForgeError('INVALID_ARGUMENT', `${subject} ${problem}. Nothing was changed.`);
}
