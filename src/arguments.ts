import * as z from 'zod';
import { check } from './config/check.js';
import { ForgeError, unknownMember } from './protocol/errors.js';
import { nameProblem, refuseIf, tagsProblem } from './protocol/limits.js';
import type { Tags } from './protocol/membership/record.js';

// Callers may be plain JavaScript, or the control socket, so nothing reaches an actor unchecked.

export function argument<Schema extends z.ZodType>(name: string, schema: Schema, value: unknown): z.output<Schema> {
  return check(
    schema,
    value,
    (_, problem) => new ForgeError('INVALID_ARGUMENT', `${name}: ${problem}. Nothing was changed.`),
  );
}

export function memberId(id: string): string {
  if (nameProblem(argument('The member id', z.string(), id))) throw unknownMember(id);
  return id;
}

export function checkedTags(tags: Tags): Tags {
  const copy = argument('The tags', z.record(z.string(), z.string()), tags);
  refuseIf('The tags', tagsProblem(tags));
  return copy;
}

const pickOptions = z.strictObject({ tags: z.record(z.string(), z.string()).default({}) });

export function pickFilter(options: unknown): Tags {
  return argument('The options', pickOptions, options).tags;
}

export function waitOptions(options: unknown): { signal?: AbortSignal } {
  refuseIf('A signal', options instanceof AbortSignal ? 'goes in braces: { signal }' : undefined);
  return argument('The options', z.strictObject({ signal: z.instanceof(AbortSignal).optional() }), options);
}
