import * as v from 'valibot';
import { quote } from '../protocol/text.js';

/** Makes the error for a problem with a top-level key. */
export type Refuse = (key: string, problem: string) => Error;

// None repeats the value, which may be a secret.
const PHRASES: Record<string, (issue: v.GenericIssue) => string> = {
  string: () => 'must be text in quotes',
  number: () => 'must be a number, without quotes',
  integer: () => 'must be a whole number',
  safe_integer: () => 'must be a whole number',
  boolean: () => 'must be true or false',
  array: () => 'must be a list in [ ]',
  non_empty: () => 'must not be empty',
  min_value: ({ requirement }) => `must be at least ${requirement}`,
  max_value: ({ requirement }) => `must be at most ${requirement}`,
  max_length: ({ requirement }) => `must have at most ${requirement} entries`,
};

const phrase = (issue: v.GenericIssue): string => PHRASES[issue.type]?.(issue) ?? `must be ${issue.expected}`;

/** Parses a value, or throws what `refuse` makes of the first problem: its top-level key, and a sentence about it. */
export function check<Output>(
  schema: v.GenericSchema<unknown, Output>,
  value: unknown,
  refuse: Refuse,
  whole = 'the value',
): Output {
  const result = v.safeParse(schema, value, { abortEarly: true, message: phrase });
  if (result.success) return result.output;
  const [issue] = result.issues;
  const path = issue.path?.map(({ key }) => key) ?? [];
  const name = path.map((part) => (typeof part === 'number' ? `[${part}]` : `.${String(part)}`)).join('');
  throw refuse(String(path[0] ?? ''), `${name ? quote(name.replace(/^\./, '')) : whole} ${issue.message}`);
}
