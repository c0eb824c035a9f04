import { jitter } from '../../protocol/core/random.js';
import type { Platform } from './platform.js';

const BASE_MS = 100;
const CAP_MS = 5000;
/** An actor that ran for this long had recovered, so its next failure counts as a first. */
const STABLE_MS = 10_000;

/** Paces the restarts of one actor: the first at once, and then ever more slowly, so that a shortage can pass. */
export class RestartBackoff {
  failures = 0;
  #firstFailureMs = 0;
  #runningSinceMs: number | undefined;

  constructor(private readonly platform: Pick<Platform, 'clock' | 'random'>) {}

  /** Since the first of the failures that it has not recovered from. */
  get failingForMs(): number {
    return this.platform.clock.nowMs - this.#firstFailureMs;
  }

  running(): void {
    this.#runningSinceMs ??= this.platform.clock.nowMs;
  }

  /** Returns how long to wait before the next attempt. */
  failed(): number {
    const nowMs = this.platform.clock.nowMs;
    if (nowMs - (this.#runningSinceMs ?? nowMs) >= STABLE_MS) this.failures = 0;
    this.#runningSinceMs = undefined;
    if (this.failures++ > 0) return jitter(this.platform.random, Math.min(CAP_MS, BASE_MS * 2 ** (this.failures - 2)));
    this.#firstFailureMs = nowMs;
    return 0;
  }
}
