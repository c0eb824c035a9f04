// Users' code runs on promises, and the simulator's on a virtual clock. So the clock moves one instant at a time, and
// between two instants every promise that can go on does so. That order depends on nothing outside, so a run can be repeated.

import { AsyncLocalStorage } from 'node:async_hooks';
import { MessageChannel } from 'node:worker_threads';
import type { Clock } from '../actors/runtime/platform.js';
import { ForgeError } from '../protocol/core/errors.js';
import type { VirtualClock } from '../sim/clock.js';

const MAX_WAIT_MINUTES = 10;
/** The most that fake timers are moved at once. */
const MAX_STRIDE_MS = 10;

/** The clock of the node whose code is running. The test's own code has none. */
export const ownClock = new AsyncLocalStorage<Clock | undefined>();

const isBuiltIn = (callback: unknown): boolean => String(callback).endsWith('{ [native code] }');

/**
 * It knows when the test awaits it. `await` and `Promise.all` call `then` on all but a plain promise, with functions of the
 * engine's own. Any other `then` or `catch` may be left in the background, so it only passes the question on to its result.
 */
class Watched<Value> extends Promise<Value> {
  static override readonly [Symbol.species] = Promise;
  #onAwaited!: () => void;

  static of<Value>(promise: Promise<Value>, onAwaited: () => void): Promise<Value> {
    const watched = new Watched<Value>((resolve, reject) => void promise.then(resolve, reject));
    watched.#onAwaited = onAwaited;
    return watched;
  }

  // biome-ignore lint/suspicious/noThenProperty: it is a promise
  override then<A = Value, B = never>(
    fulfilled?: ((value: Value) => A | PromiseLike<A>) | null,
    rejected?: ((reason: unknown) => B | PromiseLike<B>) | null,
  ): Promise<A | B> {
    const result = super.then(fulfilled, rejected);
    if (ownClock.getStore()) return result;
    if (!isBuiltIn(fulfilled) || !isBuiltIn(rejected)) return Watched.of(result, this.#onAwaited);
    this.#onAwaited();
    return result;
  }

  override finally(action?: (() => void) | null): Promise<Value> {
    return Watched.of(super.then().finally(action), this.#onAwaited);
  }
}

interface Wait {
  /** None for a wait that is sure to end. */
  readonly what?: string;
  fail(error: unknown): void;
}

/** Moves a virtual clock for as long as the test is waiting for something. */
export class Time {
  /** Is told of the whole milliseconds that pass. */
  advanceTimers: ((ms: number) => unknown) | undefined;
  readonly #waits = new Set<Wait>();
  /** When the test last began or ended a wait. */
  #activeAtMs = 0;
  #isMoving = false;
  #hasEnded = false;

  constructor(private readonly clock: VirtualClock) {}

  /** Time passes from when the test awaits the result. Work that awaits it moves nothing, or time would never stop. */
  passingFor<Value>(promise: Promise<Value>, what?: string): Promise<Value> {
    let wait!: Wait;
    const result = new Promise<Value>((resolve, fail) => {
      wait = { what, fail };
      promise.then(resolve, fail);
    });
    const end = (): void => {
      this.#waits.delete(wait);
      this.#activeAtMs = this.clock.nowMs;
    };
    return Watched.of(result, () => {
      if (this.#hasEnded) return;
      result.then(end, end);
      this.#waits.add(wait);
      this.#activeAtMs = this.clock.nowMs;
      if (!this.#isMoving) void this.#move();
    });
  }

  /** So that a loop in the background cannot keep the process busy for ever. */
  end(): void {
    this.#hasEnded = true;
    this.#waits.clear();
  }

  async #move(): Promise<void> {
    // A message is the one turn of the event loop that no fake timers replace.
    const { port1, port2 } = new MessageChannel();
    let onTurn: () => void;
    const turn = (): Promise<void> =>
      new Promise((resolve) => {
        onTurn = resolve;
        port2.postMessage(null);
      });
    port1.on('message', () => onTurn());
    this.#isMoving = true;
    try {
      for (await turn(); this.#waits.size > 0; await turn()) await this.#step();
    } catch (error) {
      this.#failAll(() => error);
    }
    this.#isMoving = false;
    port1.close();
  }

  async #step(): Promise<void> {
    const { clock, advanceTimers } = this;
    const limitMs = this.#activeAtMs + MAX_WAIT_MINUTES * 60_000;
    if (clock.nowMs >= limitMs && [...this.#waits].every(({ what }) => what)) return this.#failAll(neverSettled);
    if (advanceTimers) {
      const wholeMs = Math.floor(Math.min(clock.nextMs, clock.nowMs + MAX_STRIDE_MS)) - Math.floor(clock.nowMs);
      if (wholeMs > 0) {
        // No timer of the cluster's is due before then.
        clock.nowMs = Math.floor(clock.nowMs) + wholeMs;
        return void (await advanceTimers(wholeMs));
      }
    }
    clock.runUntil(Math.min(clock.nextMs, clock.nowMs + 60_000));
  }

  #failAll(errorOf: (wait: Wait) => unknown): void {
    for (const wait of this.#waits) wait.fail(errorOf(wait));
    this.#waits.clear();
  }
}

function neverSettled({ what }: Wait): ForgeError {
  const remedy = 'Look for a paused node, a lost majority, or a lease that is still held.';
  return new ForgeError(
    'TIMEOUT',
    `${what} did not settle in ${MAX_WAIT_MINUTES} minutes of the cluster's time. ${remedy}`,
  );
}
