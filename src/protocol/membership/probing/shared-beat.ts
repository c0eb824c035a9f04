// Two members that watch each other would each ping and each answer. Instead the one with the later id puts a fresh
// nonce in its answer, and the other echoes that in its next ping. So one packet each way is a heartbeat for both, and
// still only an echo counts. At the first sign of trouble each goes back to probing for itself.

import { drawId, JITTER } from '../../core/random.js';
import type { Context } from '../view/context.js';

/** Probes of its own before a watcher shares: at first, to measure the round trip, and after an echo has failed to come. */
const FIRST_PROBES = 3;
const PROBES_AFTER_MISS = 10;
const MARGIN_MS = 50;

/** One watcher's side of the heartbeat that it shares with a subject. */
export class SharedBeat {
  /** The subject's nonce, for this node's next ping. */
  toEcho: number | undefined;
  /** The subject's digest, as of its last shared packet. */
  hash: number | undefined;
  /** The last heartbeat was an echo, so this node is waiting for the next. */
  isFollowing = false;
  #challenge = { nonce: 0, atMs: -Infinity };
  #probesDue = FIRST_PROBES;

  constructor(
    private readonly context: Context,
    private readonly subject: string,
  ) {}

  /** The subject's next ping is overdue after this long. */
  get patienceMs(): number {
    return (1 + JITTER) * this.context.settings.detector.heartbeatIntervalMs + MARGIN_MS;
  }

  probeBegan(): void {
    this.#probesDue = this.isFollowing ? PROBES_AFTER_MISS : Math.max(0, this.#probesDue - 1);
    this.isFollowing = false;
    this.hash = undefined;
  }

  /** For an answer to the subject, if this node would follow. A ping that is repeated gets the same. */
  challenge(): number | undefined {
    const { runtime } = this.context;
    if (this.#probesDue > 0 || runtime.self.id < this.subject) return undefined;
    if (runtime.nowMs - this.#challenge.atMs > this.patienceMs / 2)
      this.#challenge = { nonce: drawId(runtime.random), atMs: runtime.nowMs };
    return this.#challenge.nonce;
  }

  /** Each nonce counts once, and only while it is fresh. */
  accepts(echo: number | undefined): boolean {
    const { nonce, atMs } = this.#challenge;
    if (echo !== nonce || this.context.runtime.nowMs - atMs > 2 * this.patienceMs) return false;
    this.#challenge = { nonce: 0, atMs: -Infinity };
    return true;
  }
}
