// A shard's request is never handled twice: it is sent again only after a failure that no handler can have seen. The
// caller's table only says where to try. The owner decides, from its own lease, at the moment that it calls the handler.

import type { Failure } from '../core/errors.js';
import { backoff } from '../core/random.js';
import { TIMED_OUT } from '../messaging/failures.js';
import { Forwarding, waitIn } from '../messaging/forwarding.js';
import type { Abort, Ask } from '../messaging/packets.js';
import { seatTopic } from '../shards/operations.js';
import type { Place } from '../shards/shard-table.js';
import type { RunnerContext } from './io.js';

/** For an owner that is draining, has yet to hear of its grant, or is without its daemon. */
const RETRY_BASE_MS = 1;
const RETRY_CAP_MS = 250;
const UNOWNED = 'It had no owner that could take it. See "forge-cli shards ls", or raise "timeoutMs".';

/** One process's requests to a group. Each goes to its shard's owner, and waits while there is none. */
export class ShardRequests {
  readonly #open = new Set<Abort>();
  /** By shard. */
  readonly #waiting = new Map<number, Set<() => void>>();

  constructor(
    private readonly context: RunnerContext,
    private readonly placeOf: (shard: number) => Place | undefined,
    private readonly onIdle: () => void,
  ) {}

  get size(): number {
    return this.#open.size;
  }

  readonly ask: Ask = ({ body, key, shard = 0 }, respond) => {
    const { context } = this;
    let isWaiting = false;
    const abort: Abort = (failure, isPatient) =>
      forwarding.abort(isWaiting && failure === TIMED_OUT ? { ...failure, message: UNOWNED } : failure, isPatient);
    const forwarding = new Forwarding((answer) => {
      if (this.#open.delete(abort) && this.#open.size === 0) this.onIdle();
      respond(answer);
    });
    const wait = (delayMs?: number): void => {
      const waiters = this.#waiting.get(shard) ?? new Set();
      const waits = [
        waitIn(waiters, () => attempt()),
        delayMs === undefined ? undefined : context.after(delayMs, attempt),
      ];
      isWaiting = true;
      this.#waiting.set(shard, waiters);
      forwarding.hold({ cancel: () => waits.map((each) => each?.cancel()) });
    };
    const retry = ({ code }: Failure): boolean => {
      if (code === 'LIMIT_EXCEEDED' || code === 'NO_HANDLER') return false;
      wait(backoff(context.random, forwarding.attempts, RETRY_BASE_MS, RETRY_CAP_MS));
      return true;
    };
    const attempt = (): void => {
      const place = this.placeOf(shard);
      if (!place?.seat) return void wait();
      isWaiting = false;
      const request = { topic: seatTopic(place.group, place.seat), member: place.holder, body, key, shard };
      forwarding.pass(context.endpoint.ask, request, retry);
    };
    this.#open.add(abort);
    attempt();
    return abort;
  };

  moved(shard: number): void {
    for (const attempt of [...(this.#waiting.get(shard) ?? [])]) attempt();
  }

  abortAll(failure: Failure): void {
    for (const abort of this.#open) abort(failure);
  }
}
