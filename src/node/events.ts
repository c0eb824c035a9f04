import type { NodeEvent } from '../api/events.js';
import type { Subscriber } from '../api/service.js';
import type { ForgeError } from '../protocol/core/errors.js';
import type { Log } from './log.js';

/** Logs a node's events, and hands them to its subscribers in order. */
export class EventBus {
  readonly #subscribers = new Set<Subscriber>();
  #held: (() => void)[] | undefined = [];

  constructor(private readonly log?: Log) {}

  subscribe(subscriber: Subscriber): () => void {
    this.#subscribers.add(subscriber);
    return () => this.#subscribers.delete(subscriber);
  }

  /** Events wait for this, so that a listener added straight after `await startNode()` misses none. */
  release(): void {
    const held = this.#held ?? [];
    this.#held = undefined;
    for (const deliver of held) deliver();
  }

  publish(event: NodeEvent): void {
    this.#whenReleased(() => {
      this.log?.write(event.event === 'warning' ? 'warn' : 'info', event);
      for (const subscriber of this.#subscribers) subscriber.event(event);
    });
  }

  publishStopped(error: ForgeError | undefined, then: () => void): void {
    this.#whenReleased(() => {
      this.log?.write(error ? 'error' : 'info', { event: 'stopped', code: error?.code, message: error?.message });
      for (const subscriber of this.#subscribers) subscriber.stopped?.(error);
      then();
    });
  }

  #whenReleased(deliver: () => void): void {
    if (this.#held) this.#held.push(deliver);
    else deliver();
  }
}
