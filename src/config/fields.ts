import * as z from 'zod';
import { nameProblem } from '../protocol/limits.js';

const DAY_MS = 86_400_000;

/** Makes the error for a problem with a top-level key. */
export type Refuse = (key: string, problem: string) => Error;

export function checkedBy<Value>(
  problemOf: (value: Value) => string | undefined,
): (value: Value, context: z.RefinementCtx) => void {
  return (value, context) => {
    const message = problemOf(value);
    if (message) context.addIssue({ code: 'custom', message });
  };
}

export const name = z.string().superRefine(checkedBy(nameProblem));

export const count = (min: number, max: number, byDefault: number, meaning: string): z.ZodDefault<z.ZodInt> =>
  z.int().min(min).max(max).default(byDefault).describe(meaning);
export const durationMs = (min: number, byDefault: number, meaning: string): z.ZodDefault<z.ZodInt> =>
  count(min, 365 * DAY_MS, byDefault, meaning);
