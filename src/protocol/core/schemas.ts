import { closest, distance } from 'fastest-levenshtein';
import * as v from 'valibot';
import { DEFAULT_PORT, formatAddress, parseAddress } from './address.js';
import { ForgeError, unknownMember } from './errors.js';
import { MAX_SEEDS, nameProblem, type Tags, tagsProblem } from './limits.js';
import { quote } from './text.js';

const DAY_MS = 86_400_000;

type Strict<Entries extends v.ObjectEntries> = v.StrictObjectSchema<Entries, undefined>;
type Only<Entries extends v.ObjectEntries> = v.GenericSchema<
  v.InferInput<Strict<Entries>>,
  v.InferOutput<Strict<Entries>>
>;
type NumberSetting = v.OptionalSchema<v.GenericSchema<number>, number>;

const anObject = <Value>(): v.GenericSchema<Value> =>
  v.custom((value) => Object.prototype.toString.call(value) === '[object Object]', 'must be an object in { }');

/** An object that refuses an unknown key, and guesses what was meant. Unlike `v.strictObject`, it refuses a list too. */
export function only<const Entries extends v.ObjectEntries>(entries: Entries): Only<Entries> {
  const strict = v.strictObject(entries, ({ input, expected }) => {
    if (expected !== 'never') return 'is missing';
    const [key, known] = [String(input).slice(0, 64), Object.keys(entries)];
    if (known.length === 0) return 'is not wanted here';
    const guess = closest(key, known);
    return `is not a setting: ${distance(key, guess) <= 3 ? `did you mean "${guess}"?` : `use ${known.join(', ')}`}`;
  });
  return v.pipe(anObject<v.InferInput<typeof strict>>(), strict) as Only<Entries>;
}

/** The description is what an editor shows. */
export function setting<Schema extends v.GenericSchema, const Default extends v.Default<Schema, undefined> = undefined>(
  schema: Schema,
  description: string,
  byDefault?: Default,
): v.OptionalSchema<Schema, Default> {
  return v.optional(v.pipe(schema, v.description(description)) as v.GenericSchema as Schema, byDefault as Default);
}

function checkedBy<Value>(problemOf: (value: Value) => string | undefined): v.RawCheckAction<Value> {
  return v.rawCheck(({ dataset, addIssue }) => {
    const message = dataset.typed && problemOf(dataset.value);
    if (message) addIssue({ message });
  });
}

export const name = v.pipe(v.string(), checkedBy(nameProblem));
export const text = v.pipe(v.string(), v.nonEmpty());
export const wholeNumber = v.pipe(v.number(), v.safeInteger(), v.minValue(0));

const tagText = (value: string): string =>
  typeof value === 'boolean' || Number.isFinite(value) ? String(value) : value;

/** Not `v.record`, which takes a list for an object and drops a key such as "constructor". */
export const tags = v.pipe(
  anObject<Tags>(),
  v.transform((given): Tags => Object.fromEntries(Object.entries(given).map(([key, value]) => [key, tagText(value)]))),
  checkedBy<Tags>(tagsProblem),
);

export const count = (min: number, max: number, byDefault: number, meaning: string): NumberSetting =>
  setting(v.pipe(v.number(), v.integer(), v.minValue(min), v.maxValue(max)), meaning, byDefault);
const milliseconds = v.number('must be a number of milliseconds, or a duration such as "10s"');
export const durationMs = (min: number, byDefault: number, meaning: string, max = 365 * DAY_MS): NumberSetting =>
  setting(v.pipe(milliseconds, v.integer(), v.minValue(min), v.maxValue(max)), meaning, byDefault);
export const amount = (min: number, max: number, byDefault: number, meaning: string): NumberSetting =>
  setting(v.pipe(v.number(), v.minValue(min), v.maxValue(max)), meaning, byDefault);

/** Makes the error for a problem with a key such as `quorum.voters`. */
export type Refuse = (key: string, problem: string) => Error;

// None repeats the value, which may be a secret.
const PHRASES: Record<string, (issue: v.GenericIssue) => string> = {
  string: () => 'must be text in quotes',
  number: () => 'must be a number',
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

/** Parses a value, or throws what `refuse` makes of the first problem: its key, and a sentence about it. */
export function check<Output>(
  schema: v.GenericSchema<unknown, Output>,
  value: unknown,
  refuse: Refuse,
  subjectOf = (path: string | undefined, _key: string): string => (path === undefined ? 'the value' : quote(path)),
): Output {
  const result = v.safeParse(schema, value, { abortEarly: true, message: phrase });
  if (result.success) return result.output;
  const [issue] = result.issues;
  const path = issue.path?.map(({ key }) => key) ?? [];
  const name = path.map((part) => (typeof part === 'number' ? `[${part}]` : `.${String(part)}`)).join('');
  const key = String(path[0] ?? '');
  const subject = subjectOf(issue.path && name.replace(/^\./, ''), key);
  throw refuse(path.filter((part) => typeof part === 'string').join('.'), `${subject} ${issue.message}`);
}

/**
 * Callers may be plain JavaScript, or the control socket, so nothing reaches an actor unchecked. `subjects` names the
 * fields that the caller passed as arguments of their own.
 */
export function argument<Output>(
  what: string,
  schema: v.GenericSchema<unknown, Output>,
  value: unknown,
  subjects?: ReadonlyMap<string, string>,
): Output {
  const refuse: Refuse = (_, problem) =>
    new ForgeError('INVALID_ARGUMENT', `${problem.replace(/(?<!\?)$/, '.')} Nothing was changed.`);
  return check(schema, value, refuse, (path, key) =>
    path === undefined ? what : (subjects?.get(path) ?? `${subjects?.get(key) ?? what}: ${quote(path)}`),
  );
}

/** Text that cannot be an id names no member, and must not be sent on. */
export const memberId = v.pipe(
  v.string(),
  v.transform((id) => {
    if (nameProblem(id)) throw unknownMember(id);
    return id;
  }),
);

/** The input of an operation that takes none. */
export const nothing: v.GenericSchema<unknown, object> = only({});

/** The input of an operation that only the node itself calls. It is typed but not checked, and is not on the socket. */
export const internal = <Input extends object = object>(): v.GenericSchema<unknown, Input> => v.never();

/** States the type of an operation's result. */
export const returns = <Result = void>(): NoInfer<Result> => undefined as Result;

export const KEY = /^[\w+/-]{43}=?$/;

/** Only where `mayOmitHost` is there a host for ":7946" to stand for. */
export function address(defaultPort: number | undefined, minPort: number, mayOmitHost = true): v.GenericSchema<string> {
  return v.pipe(
    v.string(),
    v.rawTransform(({ dataset, addIssue, NEVER }) => {
      const value = dataset.value.trim();
      const hasNoHost = mayOmitHost && /^:\d+$/.test(value);
      // As Kubernetes gives a pod's address. Where it ends in the usual port, the brackets were surely forgotten.
      const isBareIpv6 = v.IPV6_REGEX.test(value) && !value.endsWith(`:${defaultPort || 'none'}`);
      const parsed = parseAddress(hasNoHost ? `any${value}` : isBareIpv6 ? `[${value}]` : value, defaultPort);
      if (parsed && parsed.port >= minPort && !/^\d+$/.test(parsed.host))
        return formatAddress(hasNoHost ? { ...parsed, host: '' } : parsed);
      // Either may be a secret.
      const given = KEY.test(value) ? 'what looks like a key' : /[@/]/.test(value) ? 'a URL' : quote(value);
      addIssue({ message: `must be host:port, such as "10.0.0.1:7946" or "[::1]:7946", and not ${given}` });
      return NEVER;
    }),
  );
}

export const seedsSchema = (mayOmitHost: boolean): v.GenericSchema<string[]> =>
  v.pipe(v.array(address(DEFAULT_PORT, 1, mayOmitHost)), v.maxLength(MAX_SEEDS));
