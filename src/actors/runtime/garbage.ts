import { measureMemory } from 'node:vm';

const INTERVAL_MS = 120_000;

/**
 * V8 leaves old garbage alone until there is 8 MB of it, so a quiet thread would grow for an hour and keep the pages.
 * A measurement starts an incremental collection of this thread alone, and needs no flag on the host's process.
 */
export function collectGarbageRegularly(intervalMs = INTERVAL_MS): void {
  setInterval(() => void measureMemory({ execution: 'eager' }), intervalMs).unref();
}
