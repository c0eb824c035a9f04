import { type Failure, ForgeError, failureOf, type Outcome } from './errors.js';
import type { Route, Send } from './network.js';
import { JITTER, jitter, type Random } from './random.js';
import { type Timer, Timers } from './timers.js';
import { Throttle } from './warnings.js';

/** A protocol machine: inputs and the time go in, effects come out as plain data. */
export interface Machine<Input, Effect> {
  step(input: Input | Tick, nowMs: number): Effect[];
  /** When it next needs a `tick`. */
  readonly wakeAtMs: number;
}

export interface Tick {
  readonly type: 'tick';
}

/** A request from a user. The `ticket` comes back on its one answer. */
export interface Asked<Command> {
  readonly type: 'command';
  readonly ticket: number;
  readonly command: Command;
}

export interface Answer {
  readonly type: 'answer';
  readonly ticket: number;
  readonly outcome: Outcome;
}

export type Reply = (outcome: Outcome) => void;

/** A timer later than this means that the node itself stood still, and that packets may be waiting unread. */
export const STALL_MS = 300;

export const DONE: Outcome = { value: undefined };

export type WarningCode =
  | 'ADVERTISE_UNREACHABLE'
  | 'BAD_TRAFFIC'
  | 'ETCD_UNAVAILABLE'
  | 'EVENTS_DROPPED'
  | 'ACTOR_RESTARTED'
  | 'HOST_STUCK'
  | 'NOT_JOINED'
  | 'OWN_STALL'
  | 'QUORUM_CONFLICT'
  | 'QUORUM_NOT_FOUNDED'
  | 'STORAGE_FAILED'
  | 'TABLE_FULL'
  | 'TIMEOUT_TOO_TIGHT'
  | 'UDP_BLOCKED'
  | 'VOTER_STORE_LOST'
  | 'WRONG_CLUSTER';

/** Something that an operator should mend, although the node goes on. */
export interface Warning {
  readonly event: 'warning';
  readonly code: WarningCode;
  readonly message: string;
}

export interface Emit<Event> {
  readonly type: 'emit';
  readonly event: Event | Warning;
}

/** The node must not go on. */
export interface Halt {
  readonly type: 'halt';
  readonly failure: Failure;
}

export type CommonEffect<Body, Event> = Send<Body> | Emit<Event> | Answer | Halt;

export interface Identity {
  readonly cluster: string;
  readonly id: string;
  readonly boot: number;
}

/** What the parts of one machine share: the time of the current step, timers, and the effects gathered so far. */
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

  /** Runs a command, which answers through `reply`, now or later, or by throwing a `ForgeError`. */
  obey(ticket: number, run: (reply: Reply) => void): void {
    const reply: Reply = (outcome) => this.perform({ type: 'answer', ticket, outcome });
    try {
      run(reply);
    } catch (error) {
      if (!(error instanceof ForgeError)) throw error;
      reply({ failure: failureOf(error) });
    }
  }

  takeEffects(): (Effect | CommonEffect<Body, Event>)[] {
    const effects = this.#effects;
    this.#effects = [];
    return effects;
  }
}
