import * as v from 'valibot';
import { refuseIf } from '../protocol/core/limits.js';
import { argument } from '../protocol/core/schemas.js';

export const signal = v.optional(v.instance(AbortSignal, 'must be an AbortSignal'));

export const aFunction = v.custom<never>((value) => typeof value === 'function', 'must be a function');

export function optionsOf<Output>(schema: v.GenericSchema<unknown, Output>, options: unknown = {}): Output {
  refuseIf('A signal', options instanceof AbortSignal ? 'goes in braces: { signal }' : undefined);
  return argument('The options', schema, options);
}
