import { styleText } from 'node:util';
import { type ErrorCode, failureOf } from '../protocol/core/errors.js';
import { printable } from '../protocol/core/text.js';

/** 75 is EX_TEMPFAIL. Any other failure is 1. */
const EXIT_CODES: Partial<Record<ErrorCode, number>> = { CONFIG_INVALID: 2, INVALID_ARGUMENT: 2, LEASE_HELD: 75 };

export type Style = Parameters<typeof styleText>[0];

export const hasColor = process.stdout.isTTY === true && !process.env.NO_COLOR && process.stdout.hasColors();

export function paint(style: Style, text: string): string {
  return hasColor ? styleText(style, text) : text;
}

export function print(text: string): void {
  process.stdout.write(`${text}\n`);
}

export function printJson(value: unknown): void {
  print(printable(JSON.stringify(value)));
}

/** Prints a result as JSON or, for a person, as `render` makes it. `render` makes users' text printable. */
export function show<Value>({ json }: { json?: boolean }, value: Value, render: (value: Value) => string): void {
  if (json) printJson(value);
  else print(render(value));
}

/** One line on standard error, and an exit code. */
export function reportFailure(error: unknown): void {
  const { code, message } = failureOf(error);
  process.stderr.write(`${code}: ${printable(message)}\n`);
  process.exitCode = EXIT_CODES[code] ?? 1;
}
