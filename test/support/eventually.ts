import { setTimeout as sleep } from 'node:timers/promises';
import { vi } from 'vitest';

/** Tries a check until it stops throwing. Unlike `expect.poll`, it works in hooks and in concurrent tests. */
export function eventually<Value>(check: () => Value | Promise<Value>): Promise<Value> {
  return vi.waitFor(check, { timeout: 40_000, interval: 25 });
}

/** For what must not happen: the check has to hold at every look, for as long as the timeout in question could run. */
export async function throughout(spanMs: number, check: () => unknown) {
  const endMs = performance.now() + spanMs;
  do await Promise.all([check(), sleep(Math.min(100, spanMs))]);
  while (performance.now() < endMs);
  await check();
}

/** How long a fault lasts is part of a test's input, and no condition. */
export const faultLasts = (spanMs: number) => sleep(spanMs);
