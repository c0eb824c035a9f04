import type { Clock, Port } from './platform.js';

/** What an item counts for when its size is not given. */
const ITEM_BYTES = 256;
/** How much may be sent before the reader must confirm it. Confirming every batch would wake each thread twice as often. */
const WINDOW_BYTES = 16 * 1024;

/** A port may carry comlink's messages too, which have none of these fields. */
interface Frame<Item> {
  readonly batch?: Item[];
  readonly closesWindow?: boolean;
  readonly opensWindow?: boolean;
}

/**
 * A two-way link between two threads. Each time a window fills, the reader confirms it, and meanwhile items wait in
 * bounded queues. So a slow or blocked reader costs the writer a fixed amount of memory.
 */
export class Channel<In, Out> {
  readonly #clock: Clock;
  readonly #onItem: (item: In) => void;
  readonly #limitBytes: number;
  readonly #latest = new Map<string, Out>();
  #queues: ({ readonly items: Out[]; bytes: number } | undefined)[] = [];
  readonly #onFlushed: (() => void)[] = [];
  #link: { readonly port: Port; isBusy: boolean; unconfirmedBytes: number } | undefined;

  constructor(clock: Clock, onItem: (item: In) => void = () => undefined, limitBytes = 4 * 1024 * 1024) {
    this.#clock = clock;
    this.#onItem = onItem;
    this.#limitBytes = limitBytes;
  }

  /** Replaces the earlier port, whose far end went with its actor. What piled up meanwhile may be minutes old. */
  attach(port: Port): void {
    if (this.#link) this.#takeBatch();
    this.#link?.port.close();
    const link = { port, isBusy: false, unconfirmedBytes: 0 };
    this.#link = link;
    port.on('message', ({ batch = [], closesWindow, opensWindow }: Frame<In>) => {
      if (closesWindow) port.postMessage({ opensWindow: true });
      if (opensWindow) Object.assign(link, { isBusy: false, unconfirmedBytes: 0 });
      if (opensWindow) this.#flushSoon();
      for (const item of batch) this.#onItem(item);
    });
    this.#flushSoon();
  }

  /** Returns false, and drops the item, when its queue is full. Each queue has its own limit, and the lowest goes first. */
  post(item: Out, bytes = 0, queueIndex = 0): boolean {
    const queue = this.#queues[queueIndex] ?? { items: [], bytes: 0 };
    if (queue.bytes > this.#limitBytes) return false;
    this.#queues[queueIndex] = queue;
    queue.bytes += ITEM_BYTES + bytes;
    queue.items.push(item);
    this.#flushSoon();
    return true;
  }

  /** Never dropped for want of room, but replaced by a later item with the same key. It follows the rest of its batch. */
  postLatest(key: string, item: Out): void {
    this.#latest.set(key, item);
    this.#flushSoon();
  }

  /** Runs it once all that has been posted is on the port. */
  afterFlush(action: () => void): void {
    if (this.#isEmpty) action();
    else this.#onFlushed.push(action);
  }

  get #isEmpty(): boolean {
    return this.#queues.length + this.#latest.size === 0;
  }

  #takeBatch(): { batch: Out[]; bytes: number } {
    let batch: Out[] = [];
    let bytes = ITEM_BYTES * this.#latest.size;
    for (const queue of this.#queues) {
      if (queue) batch = batch.length > 0 ? batch.concat(queue.items) : queue.items;
      bytes += queue?.bytes ?? 0;
    }
    this.#queues = [];
    if (this.#latest.size === 0) return { batch, bytes };
    for (const item of this.#latest.values()) batch.push(item);
    this.#latest.clear();
    return { batch, bytes };
  }

  #flushSoon(): void {
    const link = this.#link;
    if (!link || link.isBusy || this.#isEmpty) return;
    link.isBusy = true;
    // All that one turn of the loop has read crosses in one message.
    this.#clock.soon(() => {
      if (link !== this.#link) return;
      const { batch, bytes } = this.#takeBatch();
      link.unconfirmedBytes += bytes;
      link.isBusy = link.unconfirmedBytes >= WINDOW_BYTES;
      link.port.postMessage({ batch, closesWindow: link.isBusy });
      if (this.#onFlushed.length > 0) for (const action of this.#onFlushed.splice(0)) action();
    });
  }
}
