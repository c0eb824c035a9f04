import type { Outcome } from './errors.js';
import type { Route, Send } from './network.js';
import type { Reply } from './operations.js';
import { JITTER, jitter, type Random } from './random.js';
import { type Timer, Timers } from './timers.js';
import { Throttle, type Warning, type WarningCode } from './warnings.js';

/** A protocol machine: inputs and the time go in, effects come out as plain data. */
export interface Machine<Input, Effect> {
  step(input: Input | Tick, nowMs: number): Effect[];
  /** When it next needs a `tick`. */
  readonly wakeAtMs: number;
}

export interface Tick {
  readonly type: 'tick';
}

/** A call of an operation. The `callId` comes back on its one answer. */
export interface Asked<Call> {
  readonly type: 'call';
  readonly callId: number;
  readonly call: Call;
}

export interface Answer {
  readonly type: 'answer';
  readonly callId: number;
  readonly outcome: Outcome;
}

/** A timer later than this means that the node itself stood still, and that packets may be waiting unread. */
export const STALL_MS = 300;

export interface Emit<Event> {
  readonly type: 'emit';
  readonly event: Event | Warning;
}

export type CommonEffect<Body, Event> = Send<Body> | Emit<Event> | Answer;

export interface Identity {
  readonly cluster: string;
  readonly id: string;
  readonly boot: number;
}

/** What the components of one machine share: the time of the current step, timers, and the effects gathered so far. */
export class Runtime<Body, Event, Effect> {
  readonly timers = new Timers();
  readonly #warnings = new Throttle();
  /** By period. */
  readonly #beatsAtMs = new Map<number, number>();
  #effects: (Effect | CommonEffect<Body, Event>)[] = [];

  constructor(
    readonly self: Identity,
    readonly random: Random,
    public nowMs: number,
  ) {}

  after(delayMs: number, action: () => void): Timer {
    return this.timers.at(this.nowMs + delayMs, action);
  }

  afterAbout(delayMs: number, action: () => void): Timer {
    return this.after(jitter(this.random, delayMs), action);
  }

  /** As `afterAbout`, but chores of one period share a moment where they can: waking costs more than they do. */
  afterPeriod(periodMs: number, action: () => void): Timer {
    const beatAtMs = this.#beatsAtMs.get(periodMs) ?? this.nowMs;
    if (Math.abs(beatAtMs - this.nowMs - periodMs) <= JITTER * periodMs) return this.timers.at(beatAtMs, action);
    const timer = this.afterAbout(periodMs, action);
    if (beatAtMs <= this.nowMs) this.#beatsAtMs.set(periodMs, timer.atMs);
    return timer;
  }

  /** Starts at a random phase, so that nodes started together are out of step from the first. */
  every(periodMs: number, action: () => void): void {
    const repeat = (): void => {
      this.afterPeriod(periodMs, repeat);
      action();
    };
    this.after(this.random() * periodMs, repeat);
  }

  perform(effect: Effect | CommonEffect<Body, Event>): void {
    this.#effects.push(effect);
  }

  send(route: Route, to: string, body: Body): void {
    const { cluster, id, boot } = this.self;
    this.perform({ type: 'send', route, message: { cluster, from: id, boot, to, body } });
  }

  emit(event: Event | Warning): void {
    this.perform({ type: 'emit', event });
  }

  /** At most one a minute for each code. */
  warn(code: WarningCode, message: string): void {
    if (this.#warnings.admits(code, this.nowMs)) this.emit({ event: 'warning', code, message });
  }

  replyTo(callId: number): Reply {
    return (outcome) => this.perform({ type: 'answer', callId, outcome });
  }

  takeEffects(): (Effect | CommonEffect<Body, Event>)[] {
    const effects = this.#effects;
    this.#effects = [];
    return effects;
  }
}

/** A runtime as one component sees it: it may produce only these messages and effects. */
export type Outbox<Body, Event, Effect> = Omit<Runtime<Body, Event, Effect>, 'replyTo' | 'takeEffects'>;

/** Time, randomness and warnings alone. */
export type Scheduler = Omit<Outbox<never, never, never>, 'send' | 'emit' | 'perform'>;
