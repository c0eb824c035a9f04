// Settings as people write them, in a file or a variable: "10s" for a duration, "a, b" for a list. What cannot be read is
// left as it is, for the schema to refuse.

import parseDuration from 'ms';
import { KINDS } from './gen/kinds.js';

export type Key = keyof typeof KINDS;
export type Values = Record<string, unknown>;

const NUMBER = /^-?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;

const FROM_TEXT: Partial<Record<(typeof KINDS)[Key], (text: string) => unknown>> = {
  number: (text) => (NUMBER.test(text) ? Number(text) : text),
  duration(text) {
    const ms = NUMBER.test(text) ? Number(text) : parseDuration((text || '?') as '1s');
    // "1.1s" comes out a hair over 1100.
    return ms === undefined ? text : Number(ms.toFixed(6));
  },
  list: (text) => fromJson(text) ?? text.split(/[\s,]+/).filter(Boolean),
  tags(text) {
    const pairs = text
      .split(/,|\s(?=[^\s=,]+=)/)
      .flatMap((pair) => (pair.trim() ? [/^([^=]*)=(.*)$/s.exec(pair)] : []));
    const tags = pairs.every((pair) => pair !== null) && pairs.map(([, key, value]) => [key?.trim(), value?.trim()]);
    return fromJson(text) ?? (tags ? Object.fromEntries(tags) : text);
  },
};

/** For an item that holds a comma. */
function fromJson(text: string): unknown {
  try {
    return /^(\{|\[\s*["\]])/.test(text) ? JSON.parse(text) : undefined;
  } catch {
    return text;
  }
}

export function plainValue(key: Key, value: unknown): unknown {
  const kind = KINDS[key];
  const asText = (item: unknown): unknown => (typeof item === 'number' ? String(item) : item);
  if (typeof value === 'string') return FROM_TEXT[kind]?.(value.trim()) ?? value;
  // An id may hold a comma, and an address cannot.
  const split = (item: unknown): unknown =>
    key !== 'quorum.voters' && typeof item === 'string' && item.includes(',') ? plainValue(key, item) : item;
  if (kind === 'list' && Array.isArray(value)) return value.map(asText).flatMap(split);
  return kind === 'text' ? asText(value) : value;
}

export function isGroup(value: unknown): value is Values {
  return Object.prototype.toString.call(value) === '[object Object]';
}

/** A copy, with each setting in the form that the schema takes. */
export function plainValues(values: unknown, prefix = ''): unknown {
  if (!isGroup(values)) return values;
  const entries = Object.entries(values).map(([name, value]) => {
    const key = prefix + name;
    if (Object.hasOwn(KINDS, key)) return [name, plainValue(key as Key, value)];
    const isKnown = Object.keys(KINDS).some((known) => known.startsWith(`${key}.`));
    return [name, isKnown ? plainValues(value, `${key}.`) : value];
  });
  return Object.fromEntries(entries);
}
