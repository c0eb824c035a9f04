import { setTimeout as sleep } from 'node:timers/promises';

const POLL_MS = 20;

/** Waits for a condition, and resolves to its value. The limit only ends a hang, with an error that names `what` was awaited. */
export async function until(condition, what, limitMs = 90_000) {
  const deadlineMs = performance.now() + limitMs;
  for (;;) {
    const value = await condition();
    if (value) return value;
    if (performance.now() > deadlineMs) throw new Error(`Waited ${limitMs / 1000} s in vain for ${what}`);
    await sleep(POLL_MS);
  }
}
