import { closest, distance } from 'fastest-levenshtein';
import type * as z from 'zod';
import { quote } from '../protocol/text.js';
import type { Refuse } from './fields.js';

const KINDS: Record<string, string> = {
  string: 'text in quotes',
  number: 'a number, without quotes',
  int: 'a whole number',
  boolean: 'true or false',
  array: 'a list in [ ]',
  object: 'an object in { }',
  record: 'an object in { }',
};

/** Parses a value, or throws what `refuse` makes of the first problem: its top-level key, and a sentence about it. */
export function check<Schema extends z.ZodType>(schema: Schema, value: unknown, refuse: Refuse): z.output<Schema> {
  const result = schema.safeParse(value, { error: phrase });
  if (result.success) return result.data;
  const issue = result.error.issues[0] as z.core.$ZodIssue;
  const path = issue.code === 'unrecognized_keys' ? [...issue.path, ...issue.keys.slice(0, 1)] : issue.path;
  const name = path.map((part) => (typeof part === 'number' ? `[${part}]` : `.${String(part)}`)).join('');
  throw refuse(String(path[0] ?? ''), `${name ? quote(name.replace(/^\./, '')) : 'the value'} ${issue.message}`);
}

function phrase(issue: z.core.$ZodRawIssue): string | undefined {
  switch (issue.code) {
    case 'invalid_type':
      return `must be ${KINDS[issue.expected] ?? issue.expected}`;
    case 'too_small':
      if (issue.origin === 'string' || issue.origin === 'array') return 'must not be empty';
      return `must be ${issue.inclusive ? 'at least' : 'over'} ${issue.minimum}`;
    case 'too_big':
      return issue.origin === 'array'
        ? `must have at most ${issue.maximum} entries`
        : `must be at most ${issue.maximum}`;
    case 'invalid_value':
      return `must be one of ${issue.values.join(', ')}`;
    case 'unrecognized_keys': {
      const known = Object.keys((issue.inst as z.ZodObject).shape);
      const key = issue.keys[0]?.slice(0, 64) ?? '';
      const guess = closest(key, known);
      return distance(key, guess) <= 3
        ? `is not a setting: did you mean "${guess}"?`
        : `is not a setting: use ${known.join(', ')}`;
    }
    default:
      return undefined;
  }
}
