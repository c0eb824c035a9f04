import { uptime } from 'node:os';

/** How coarsely the system counts its uptime. */
const GRAIN_MS = process.platform === 'linux' ? 20 : 1100;

const lead = (): number => uptime() * 1000 - performance.now();
const firstLeadMs = lead();
let suspendedMs = 0;

/**
 * The clock that leases are timed on. Node's monotonic clock stops while a machine is suspended, and would let
 * a lease outlive its time, so this one adds whatever the system's uptime has gained on it.
 */
export function leaseClockMs(): number {
  const gainedMs = lead() - firstLeadMs;
  if (gainedMs > suspendedMs + GRAIN_MS) suspendedMs = gainedMs + GRAIN_MS;
  return performance.now() + suspendedMs;
}
