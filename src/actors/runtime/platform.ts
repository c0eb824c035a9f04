// All that the runtime and the actors need of the machine. Worker threads provide it in production, and the simulator
// provides it on virtual time, so both run the same driver, channels, routing and supervision.

import { type Failure, type Outcome, unwrap } from '../../protocol/core/errors.js';
import type { Reply } from '../../protocol/core/operations.js';
import type { Random } from '../../protocol/core/random.js';
import type { Cancellable } from '../../protocol/core/timers.js';

export interface ClockTimer extends Cancellable {
  /** Whether it keeps the process alive, as it does at first. */
  hold?(isHeld: boolean): void;
}

export interface Clock {
  readonly nowMs: number;
  at(atMs: number, action: () => void): ClockTimer;
  /** Runs it once this turn of the event loop has read all that it can. */
  soon(action: () => void): void;
  /** Runs it within this turn, once the code that is running has returned. */
  next(action: () => void): void;
}

/** The clock of a thread that runs users' code. */
export interface WorkClock extends Clock {
  /** Runs it within this turn, once all the promises that can go on have done so. */
  afterPromises(action: () => void): void;
}

/** One end of a link between two threads. */
export interface Port {
  postMessage(message: unknown): void;
  on(event: string, listener: (message: object) => void): unknown;
  close(): void;
}

/** An actor, on its own thread. */
export interface Actor<Call> {
  handle(call: Call, reply: Reply): void;
  /** Gives it a link to that part of the node, in place of any earlier one. */
  attach?(port: Port, to: string): void;
  close?(): Promise<void>;
}

export interface ActorDefinition {
  readonly name: string;
  /** Under `actors/`. Its default export takes the actor's options and its channel to the host, and starts it. */
  readonly module: string;
}

/** One run of an actor, from outside. The reports that a call caused arrive before its answer. */
export interface ActorClient {
  start(options: object, reply: Reply): void;
  call(call: object, reply: Reply): void;
  attach(port: Port, to: string): void;
  /** Calls back once its sockets and files are free. */
  end(done: () => void): void;
}

export interface ActorListener<Report> {
  report(report: Report): void;
  died(failure: Failure): void;
}

export interface Platform {
  readonly clock: Clock;
  readonly random: Random;
  spawn<Report>(definition: ActorDefinition, listener: ActorListener<Report>): ActorClient;
  link(): [Port, Port];
}

/** Waits in two halves: after a thread has been blocked, its timers run before the answer that is waiting. */
export function deadlineAfter(clock: Clock, delayMs: number, expire: () => void): Cancellable {
  const half = (action: () => void): Cancellable => clock.at(clock.nowMs + delayMs / 2, action);
  let timer = half(() => {
    timer = half(expire);
  });
  return { cancel: () => timer.cancel() };
}

/** Waits for the first of these to end, well or badly, but no longer than this. */
export async function within(clock: Clock, limitMs: number, ...work: unknown[]): Promise<void> {
  let timer: ClockTimer | undefined;
  const expired = new Promise<void>((resolve) => {
    timer = clock.at(clock.nowMs + limitMs, resolve);
    timer.hold?.(false);
  });
  await Promise.race([...work, expired]).catch(() => undefined);
  timer?.cancel();
}

/** For callers that can use promises, which no actor can: the simulator's scenarios run without them. */
export async function promised<Result>(call: (reply: Reply<Result>) => void): Promise<Result> {
  return unwrap(await new Promise<Outcome<Result>>(call));
}
