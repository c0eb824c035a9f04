/** A counter in shared memory that the host's event loop raises, so that an actor can tell when that loop is stuck. */
export interface HostPulse {
  readonly beats: Int32Array;
  readonly intervalMs: number;
}

export function startHostPulse(stuckAfterMs: number): { pulse: HostPulse; stop(): void } {
  const pulse = { beats: new Int32Array(new SharedArrayBuffer(4)), intervalMs: Math.min(1000, stuckAfterMs / 5) };
  const timer = setInterval(() => Atomics.add(pulse.beats, 0, 1), pulse.intervalMs).unref();
  return { pulse, stop: () => clearInterval(timer) };
}
