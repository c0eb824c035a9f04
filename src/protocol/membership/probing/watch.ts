import type { Route } from '../../core/network.js';
import { quote } from '../../core/text.js';
import type { Cancellable, Timer } from '../../core/timers.js';
import type { Context } from '../view/context.js';
import type { Ping } from '../view/messages.js';
import type { PhiDetector } from '../view/phi.js';
import { CrashSignal } from './crash-signal.js';
import type { Echo, ProbeListener, Prober, Target } from './prober.js';
import { SharedBeat } from './shared-beat.js';

export interface WatchListener {
  /** A probe has had no answer to its first try of every path. */
  late(): void;
  /** A probe has failed on every path, so phi now decides. */
  unanswered(): void;
  crashed(id: string): void;
}

/** Heartbeats in a row that come by stream alone before datagrams count as blocked. */
const BLOCKED_AFTER_HEARTBEATS = 3;

/** This node's watch over one boot instance of one subject. */
export class Watch {
  readonly arrivals: PhiDetector;
  readonly crashSignal: CrashSignal;
  readonly beat: SharedBeat;
  isLate = false;
  /** When the probe that has gone unanswered began, if there is one. */
  unansweredSinceMs: number | undefined;
  #probe: Cancellable | undefined;
  #nextProbe: Timer | undefined;
  #streamOnlyHeartbeats = 0;

  constructor(
    private readonly context: Context,
    private readonly prober: Prober,
    readonly target: Target,
    private readonly listener: WatchListener,
  ) {
    const { runtime, contacts, settings } = context;
    this.arrivals = contacts.of(target.id).arrivalsOf('heartbeats', settings.detector);
    // This keeps a gap that reached DEAD out of the window: one of 60 s would slow suspicion from 1 s to 34 s.
    this.arrivals.resume(runtime.nowMs);
    this.beat = new SharedBeat(context, target.id);
    this.crashSignal = new CrashSignal(context, prober, target, () => listener.crashed(target.id));
    this.#beginProbe();
  }

  /** The way to the subject that works. */
  get route(): Route {
    const isBlocked = this.#streamOnlyHeartbeats >= BLOCKED_AFTER_HEARTBEATS;
    return { via: isBlocked ? 'stream' : 'datagram', addr: this.target.addr };
  }

  /** The subject has spoken since the open probe began, so that probe is no evidence against it. */
  refuted(): void {
    if (this.#probe) this.#beginProbe();
  }

  /** Takes a ping from the subject, which may be a heartbeat. Returns the challenge for the answer, if any. */
  onPing({ echo, hash }: Ping): number | undefined {
    const { runtime, contacts, settings } = this.context;
    const { beat } = this;
    if (!beat.accepts(echo)) return beat.challenge();
    // The time since this node's own probe is no gap between heartbeats.
    if (beat.isFollowing) contacts.heartbeat(this.target.id, 'heartbeats', settings.detector, runtime.nowMs);
    else this.arrivals.resume(runtime.nowMs);
    // A late one ends the silence, and leaves the probe to measure the round trip.
    if (!this.#probe) {
      beat.isFollowing = true;
      beat.hash = hash;
      this.#nextProbe?.cancel();
      this.#nextProbe = runtime.after(beat.patienceMs, () => this.#beginProbe());
    }
    return beat.challenge();
  }

  startAfresh(): void {
    this.arrivals.resume(this.context.runtime.nowMs);
    this.crashSignal.startAfresh();
    this.#beginProbe();
  }

  stop(): void {
    this.#probe?.cancel();
    this.#nextProbe?.cancel();
    this.crashSignal.stop();
  }

  #beginProbe(): void {
    this.#probe?.cancel();
    this.#nextProbe?.cancel();
    const startMs = this.context.runtime.nowMs;
    this.isLate = false;
    this.unansweredSinceMs = undefined;
    this.beat.probeBegan();
    const listener: ProbeListener = {
      answered: (echo) => this.#heartbeat(echo),
      late: () => {
        this.isLate = true;
        this.listener.late();
      },
      unanswered: () => {
        this.unansweredSinceMs = startMs;
        this.listener.unanswered();
      },
      echoed: ({ path }) => {
        if (path === 'datagram') this.#streamOnlyHeartbeats = 0;
      },
    };
    this.#probe = this.prober.probe(this.target, listener, this.beat.toEcho);
  }

  #heartbeat({ path, roundTripMs, challenge, hash }: Echo): void {
    const { runtime, contacts, settings } = this.context;
    const contact = contacts.of(this.target.id);
    this.#probe = undefined;
    this.beat.toEcho = challenge;
    this.beat.hash = hash;
    this.isLate = false;
    this.unansweredSinceMs = undefined;
    this.#nextProbe = runtime.afterPeriod(settings.detector.heartbeatIntervalMs, () => this.#beginProbe());
    contacts.heartbeat(this.target.id, 'heartbeats', settings.detector, runtime.nowMs);
    if (path !== 'indirect') contact.measured(roundTripMs);
    if (path === 'stream' && ++this.#streamOnlyHeartbeats > 2 * BLOCKED_AFTER_HEARTBEATS) {
      const { id, addr } = this.target;
      runtime.warn(
        'UDP_BLOCKED',
        `${quote(id)} answers over TCP but not over UDP. Open UDP both ways between this node and ${addr}.`,
      );
    }
  }
}
