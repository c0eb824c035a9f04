// Tells a crash from silence. A watcher holds an idle stream to its subject: when a process dies its kernel closes the
// stream with a FIN and refuses the redial, while a paused process still accepts. Only the member's own kernel is
// believed. A firewall can reset and refuse, but sends no FIN. A proxy that restarts does all three, so a stream
// through one proves nothing. And pings must go unanswered too, with nothing else heard from the member meanwhile.

import { STREAM_DEADLINE_MS, type StreamEnd } from '../../core/network.js';
import { backoff } from '../../core/random.js';
import type { Timer } from '../../core/timers.js';
import type { Context } from '../view/context.js';
import type { Prober, Target } from './prober.js';

/** A dying process can still accept for a few milliseconds after it has closed its connections. */
const QUICK_REDIALS = 5;
const QUICK_REDIAL_MS = 4;
const REDIAL_BASE_MS = 100;
const REDIAL_CAP_MS = 5000;
/** How long after the close a refusal still speaks of it. */
const REFUSAL_WINDOW_MS = 1000;
const MIN_PING_WAIT_MS = 40;
const PINGS = 3;
/** What a process sent just before it died may be read after its FIN. */
const STRAGGLER_MS = 20;

interface Closing {
  readonly atMs: number;
  isRefused: boolean;
  isUnanswered: boolean;
}

/** Watches one subject's idle stream for the signs of a crash. */
export class CrashSignal {
  #isEstablished = false;
  #isStopped = false;
  #failures = 0;
  #closing: Closing | undefined;
  #redial: Timer | undefined;

  constructor(
    private readonly context: Context,
    private readonly prober: Prober,
    private readonly target: Target,
    private readonly onCrash: () => void,
  ) {
    this.#dial();
  }

  streamEnded(end: StreamEnd): void {
    const { random } = this.context.runtime;
    if (this.#isEstablished && end === 'closed') this.#beginClosing();
    this.#isEstablished = false;
    if (this.#closing && end === 'refused') this.#closing.isRefused = true;
    this.#judge();

    const isUrgent = this.#closing && !this.#closing.isRefused && this.#failures < QUICK_REDIALS;
    this.#dialAfter(backoff(random, this.#failures++, isUrgent ? QUICK_REDIAL_MS : REDIAL_BASE_MS, REDIAL_CAP_MS));
  }

  /** After this node's own stall, nothing is known of the stream or of the pings. */
  startAfresh(): void {
    this.#closing = undefined;
    this.#dial();
  }

  stop(): void {
    this.#isStopped = true;
    this.#closing = undefined;
    this.#redial?.cancel();
  }

  #dial(): void {
    this.#dialAfter(STREAM_DEADLINE_MS + backoff(this.context.runtime.random, 0, REDIAL_CAP_MS, REDIAL_CAP_MS));
    this.prober.ping(this.target, 'stream', ({ isProxied }) => {
      this.#redial?.cancel();
      this.#isEstablished = !isProxied;
      this.#failures = 0;
      this.#closing = undefined;
    });
  }

  #dialAfter(delayMs: number): void {
    this.#redial?.cancel();
    if (!this.#isStopped) this.#redial = this.context.runtime.after(delayMs, () => this.#dial());
  }

  #beginClosing(): void {
    const { runtime, contacts } = this.context;
    const closing: Closing = { atMs: runtime.nowMs, isRefused: false, isUnanswered: false };
    const waitMs = Math.max(MIN_PING_WAIT_MS, 2 * contacts.roundTripMs(this.target.id));
    this.#closing = closing;
    for (let sent = 0; sent < PINGS; sent++) {
      this.prober.ping(this.target, 'datagram', () => {
        if (this.#closing === closing) this.#closing = undefined;
      });
    }
    runtime.after(waitMs * (1 + runtime.random() / 8), () => {
      closing.isUnanswered = true;
      this.#judge();
    });
  }

  #judge(): void {
    const { runtime, contacts } = this.context;
    const closing = this.#closing;
    if (!closing?.isRefused || !closing.isUnanswered) return;
    this.#closing = undefined;
    const roundTripMs = contacts.roundTripMs(this.target.id);
    const hasSpoken = (contacts.get(this.target.id)?.lastHeardMs ?? 0) > closing.atMs + roundTripMs + STRAGGLER_MS;
    if (!hasSpoken && runtime.nowMs - closing.atMs <= REFUSAL_WINDOW_MS + 4 * roundTripMs) this.onCrash();
  }
}
