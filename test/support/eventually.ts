import { vi } from 'vitest';

/** Tries a check until it stops throwing. Unlike `expect.poll`, it works in hooks and in concurrent tests. */
export function eventually<Value>(check: () => Value | Promise<Value>): Promise<Value> {
  return vi.waitFor(check, { timeout: 40_000, interval: 25 });
}
