import * as v from 'valibot';
import { ForgeError, unknownMember } from '../protocol/core/errors.js';
import { nameProblem, refuseIf } from '../protocol/core/limits.js';
import { check, only, tags } from '../protocol/core/schemas.js';
import type { Tags } from '../protocol/membership/view/record.js';

// Callers may be plain JavaScript, or the control socket, so nothing reaches an actor unchecked.

export function argument<Output>(name: string, schema: v.GenericSchema<unknown, Output>, value: unknown): Output {
  return check(
    schema,
    value,
    (key, problem) =>
      new ForgeError(
        'INVALID_ARGUMENT',
        `${key && `${name}: `}${problem.replace(/(?<!\?)$/, '.')} Nothing was changed.`,
      ),
    name,
  );
}

export function memberId(id: string): string {
  if (nameProblem(argument('The member id', v.string(), id))) throw unknownMember(id);
  return id;
}

export function checkedTags(given: Tags): Tags {
  return argument('The tags', tags, given);
}

export const abortSignal = v.optional(v.instance(AbortSignal, 'must be an AbortSignal'));

const pickOptions = only({ tags: v.optional(tags, {}) });

export function pickFilter(options: unknown): Tags {
  return argument('The options', pickOptions, options).tags;
}

/** The options of a call that waits. */
export function waitOptions<Output>(schema: v.GenericSchema<unknown, Output>, options: unknown): Output {
  refuseIf('A signal', options instanceof AbortSignal ? 'goes in braces: { signal }' : undefined);
  return argument('The options', schema, options);
}
