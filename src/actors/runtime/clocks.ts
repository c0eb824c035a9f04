import { uptime } from 'node:os';
import type { WorkClock } from './platform.js';

/** How coarsely the system counts its uptime. */
const GRAIN_MS = process.platform === 'linux' ? 20 : 1100;

/** Between readings of the uptime, while the wall clock shows no reason for one. */
const CHECK_MS = 1000;

/** Node fires a longer timer at once. */
const MAX_TIMER_MS = 2 ** 31 - 1;

const SETTLED = Promise.resolve();

const lead = (): number => uptime() * 1000 - performance.now();
const firstLeadMs = lead();
let suspendedMs = 0;
let checked = { wallLeadMs: 0, atMs: 0 };

/** Not `queueMicrotask`, which makes an async resource for each call, and which a test's fake timers may replace. */
export function inMicrotask(action: () => void): void {
  void SETTLED.then(action);
}

function clockOf(read: () => number): WorkClock {
  return {
    get nowMs() {
      return read();
    },
    at(atMs, action) {
      // Node's timers count whole milliseconds from the start of the loop's turn, and would fire just too early.
      const timer = setTimeout(action, Math.min(Math.max(0, Math.ceil(atMs - read())) + 1, MAX_TIMER_MS));
      return { cancel: () => clearTimeout(timer), hold: (isHeld) => (isHeld ? timer.ref() : timer.unref()) };
    },
    soon: (action) => void setImmediate(action),
    next: inMicrotask,
    afterPromises: (action) => inMicrotask(() => process.nextTick(action)),
  };
}

export const systemClock = clockOf(() => performance.now());

/**
 * The clock that leases are timed on. Node's monotonic clock stops while a machine is suspended, and would let
 * a lease outlive its time, so this one adds whatever the system's uptime has gained on it.
 */
export const leaseClock = clockOf(() => {
  const nowMs = performance.now();
  const wallLeadMs = Date.now() - nowMs;
  // Uptime is slow to read. A suspension moves the wall clock too, which is quick to.
  if (Math.abs(wallLeadMs - checked.wallLeadMs) > 2 || nowMs - checked.atMs > CHECK_MS) {
    const gainedMs = lead() - firstLeadMs;
    checked = { wallLeadMs, atMs: nowMs };
    if (gainedMs > suspendedMs + GRAIN_MS) suspendedMs = gainedMs + GRAIN_MS;
  }
  return nowMs + suspendedMs;
});
