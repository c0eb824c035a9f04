import type { MessageContext } from '../actors/messaging/handlers.js';
import type { BroadcastAnswer } from '../actors/messaging/messages.js';
import type { Tags } from '../protocol/core/limits.js';

export interface RequestOptions {
  /** From the call to the answer, any wait for a turn or an owner included. Default: 10,000. */
  readonly timeoutMs?: number;
  /** Ends the wait, which then rejects with the signal's reason. The handler may have run. */
  readonly signal?: AbortSignal;
}

export interface BroadcastOptions extends RequestOptions {
  /** Only members that have all of these. */
  readonly tags?: Tags;
}

/** A handler, in this process. */
export interface Subscription extends Disposable, AsyncDisposable {
  /** It gets no more messages. Those that it has begun are still answered. */
  stop(): void;
}

/** Messages between members. A body or an answer is JSON or a Uint8Array, of up to 1 MiB. They need no quorum. */
export interface MessageMethods {
  /**
   * Answers a topic's messages with what the handler returns. A process has one handler for each topic.
   *
   * @example
   * node.handle('drop', (key: string) => cache.delete(key));
   */
  handle<Body = unknown>(topic: string, handler: (body: Body, context: MessageContext) => unknown): Subscription;
  /** Asks one handler on a member, at most once. If it fails, the error's `mayHaveRun` says whether one may have seen it. */
  request<Value = unknown>(id: string, topic: string, body?: unknown, options?: RequestOptions): Promise<Value>;
  /**
   * Asks every handler on every member that is not DEAD, this one too. A member that gives no answer is listed with why.
   *
   * @example
   * const missed = (await node.broadcast('drop', 'user:42')).filter(({ error }) => error);
   */
  broadcast<Value = unknown>(
    topic: string,
    body?: unknown,
    options?: BroadcastOptions,
  ): Promise<BroadcastAnswer<Value>[]>;
}
