import type { MessagePort } from 'node:worker_threads';
import { expose, type Remote, wrap } from 'comlink';
import { endpointOf } from './endpoint.js';

type Inbox<Item> = (batch: Item[]) => void;

/** What an item counts for when its size is not given. */
const ITEM_BYTES = 256;

/**
 * A two-way link between two threads. One batch is in flight at a time and the rest wait in a bounded
 * queue, so a slow or blocked reader costs the writer a fixed amount of memory.
 */
export class Channel<In, Out> {
  readonly #onItem: (item: In) => void;
  readonly #limitBytes: number;
  readonly #latest = new Map<string | number, Out>();
  #queue: Out[] = [];
  #queuedBytes = 0;
  #link: { readonly port: MessagePort; readonly inbox: Remote<Inbox<Out>>; isBusy: boolean } | undefined;

  constructor(onItem: (item: In) => void, limitBytes = 4 * 1024 * 1024) {
    this.#onItem = onItem;
    this.#limitBytes = limitBytes;
  }

  /** Replaces the earlier port, whose far end went with its actor. */
  attach(port: MessagePort): void {
    const endpoint = endpointOf(port);
    this.close();
    this.#link = { port, inbox: wrap<Inbox<Out>>(endpoint), isBusy: false };
    // comlink would hand an exception back to the sender. It belongs to this thread.
    expose((batch: In[]) => process.nextTick(() => batch.forEach(this.#onItem)), endpoint);
    this.#flushSoon();
  }

  /** Returns false, and drops the item, when the queue is full. */
  post(item: Out, bytes = 0): boolean {
    if (this.#queuedBytes > this.#limitBytes) return false;
    this.#queuedBytes += ITEM_BYTES + bytes;
    this.#queue.push(item);
    this.#flushSoon();
    return true;
  }

  /** Never dropped, but replaced by a later item with the same key. It follows the rest of its batch. */
  postLatest(key: string | number, item: Out): void {
    this.#latest.set(key, item);
    this.#flushSoon();
  }

  close(): void {
    this.#link?.port.close();
    this.#link = undefined;
  }

  /** For when the far end has died: what was meant for it is dropped, and later items wait for the next port. */
  reset(): void {
    this.close();
    this.#takeBatch();
  }

  #takeBatch(): Out[] {
    const batch = [...this.#queue, ...this.#latest.values()];
    this.#queue = [];
    this.#queuedBytes = 0;
    this.#latest.clear();
    return batch;
  }

  #flushSoon(): void {
    const link = this.#link;
    if (!link || link.isBusy || this.#queue.length + this.#latest.size === 0) return;
    link.isBusy = true;
    queueMicrotask(async () => {
      if (link !== this.#link) return;
      await (link.inbox as (batch: Out[]) => Promise<void>)(this.#takeBatch());
      link.isBusy = false;
      this.#flushSoon();
    });
  }
}
