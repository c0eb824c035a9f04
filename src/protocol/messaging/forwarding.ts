import type { Failure } from '../core/errors.js';
import type { Cancellable } from '../core/timers.js';
import { failed } from './failures.js';
import { type Abort, ANSWERED, type Ask, type Request, type Respond } from './packets.js';

/** A request at one hop, where it may have to wait, and may be passed on more than once. Every retry goes through here. */
export class Forwarding {
  #abort: Abort = ANSWERED;
  #wait: Cancellable | undefined;
  #attempts = 0;
  #isAborted = false;

  constructor(private readonly respond: Respond) {}

  get attempts(): number {
    return this.#attempts;
  }

  readonly abort: Abort = (failure, isPatient) => {
    this.#isAborted = true;
    if (this.#wait) this.refuse(failure);
    else this.#abort(failure, isPatient);
  };

  /** The wait is cancelled when it moves on. */
  hold(wait: Cancellable): void {
    this.#endWait();
    this.#wait = wait;
  }

  refuse(failure: Failure): void {
    this.#endWait();
    this.respond(failed(failure, false));
  }

  /** `retry` hears only of a failure that no handler can have seen. If it returns true, it has taken the request back. */
  pass(ask: Ask, request: Request, retry?: (failure: Failure) => boolean): void {
    const attempt = ++this.#attempts;
    let isFirst = true;
    this.#endWait();
    const abort = ask(request, (answer) => {
      const isUntouched = isFirst && !answer.hasMore && answer.failure?.mayHaveRun === false;
      isFirst = false;
      if (!isUntouched || this.#isAborted || !retry?.(answer.failure as Failure)) this.respond(answer);
    });
    if (attempt === this.#attempts) this.#abort = abort;
  }

  #endWait(): void {
    this.#wait?.cancel();
    this.#wait = undefined;
  }
}

/** Asks them all. Each answer is passed on as it comes, under its target's member if that has one. */
export function fanOut(targets: readonly { readonly member?: string; readonly ask: Ask }[]): Ask {
  return (request, respond) => {
    let left = targets.length;
    if (left === 0) respond({});
    const aborts = targets.map(({ member, ask }) =>
      ask(request, ({ body, failure, hasMore }) => respond({ member, body, failure, hasMore: hasMore || --left > 0 })),
    );
    return (failure) => {
      for (const abort of aborts) abort(failure);
    };
  };
}

/** Adds an item to a set, until the wait is cancelled. */
export function waitIn<Item>(set: Set<Item>, item: Item): Cancellable {
  set.add(item);
  return { cancel: () => set.delete(item) };
}
