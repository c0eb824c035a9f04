import type { MessagePort } from 'node:worker_threads';
import { expose, type Remote, wrap } from 'comlink';
import { endpointOf } from './endpoint.js';

type Inbox<Item> = (batch: Item[]) => void;

/** What an item counts for when its size is not given. */
const ITEM_BYTES = 256;
/** How much may be sent before the reader must confirm it. Confirming every batch would wake each thread twice as often. */
const WINDOW_BYTES = 16 * 1024;

/**
 * A two-way link between two threads. Each time a window fills, the reader confirms it by a comlink call, and
 * meanwhile items wait in a bounded queue. So a slow or blocked reader costs the writer a fixed amount of memory.
 */
export class Channel<In, Out> {
  readonly #onItem: (item: In) => void;
  readonly #limitBytes: number;
  readonly #latest = new Map<string | number, Out>();
  #queue: Out[] = [];
  #queuedBytes = 0;
  #link:
    | { readonly port: MessagePort; readonly inbox: Remote<Inbox<Out>>; isBusy: boolean; unconfirmedBytes: number }
    | undefined;

  constructor(onItem: (item: In) => void, limitBytes = 4 * 1024 * 1024) {
    this.#onItem = onItem;
    this.#limitBytes = limitBytes;
  }

  /** Replaces the earlier port, whose far end went with its actor. */
  attach(port: MessagePort): void {
    const endpoint = endpointOf(port);
    // What piled up while that actor was down may be minutes old.
    if (this.#link) [this.#queue, this.#queuedBytes] = [[], 0];
    this.close();
    this.#link = { port, inbox: wrap<Inbox<Out>>(endpoint), isBusy: false, unconfirmedBytes: 0 };
    port.on('message', (batch) => Array.isArray(batch) && batch.forEach(this.#onItem));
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
    // All that one turn of the loop has read crosses in one message.
    setImmediate(async () => {
      if (link !== this.#link) return;
      link.unconfirmedBytes += this.#queuedBytes + ITEM_BYTES * this.#latest.size;
      if (link.unconfirmedBytes < WINDOW_BYTES) {
        link.port.postMessage(this.#takeBatch());
      } else {
        await (link.inbox as (batch: Out[]) => Promise<void>)(this.#takeBatch());
        link.unconfirmedBytes = 0;
      }
      link.isBusy = false;
      this.#flushSoon();
    });
  }
}
