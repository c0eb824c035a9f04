import type { Clock, Port } from './platform.js';

/** What an item counts for when its size is not given. */
const ITEM_BYTES = 256;
/** How much may be sent before the reader must confirm it. Confirming every batch would wake each thread twice as often. */
const WINDOW_BYTES = 16 * 1024;

const NO_ITEMS: never[] = [];

/** A port may carry calls too, which have none of these fields. */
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
  readonly #latest = new Map<string, Out>();
  readonly #queues: { items: Out[]; bytes: number }[] = [];
  readonly #onFlushed: (() => void)[] = [];
  #port: Port | undefined;
  #queuedBytes = 0;
  #unconfirmedBytes = 0;
  #isFlushDue = false;

  constructor(
    private readonly clock: Clock,
    private readonly onItem: (item: In) => void = () => undefined,
    private readonly limitBytes = 4 * 1024 * 1024,
  ) {}

  /** Replaces the earlier port, whose far end went with its actor. What piled up meanwhile may be minutes old. */
  attach(port: Port): void {
    if (this.#port) this.#takeBatch();
    this.#port?.close();
    this.#port = port;
    port.on('message', (frame: Frame<In>) => {
      if (frame.closesWindow) port.postMessage({ opensWindow: true });
      if (frame.opensWindow && port === this.#port) this.#openWindow();
      if (frame.batch) for (const item of frame.batch) this.onItem(item);
    });
    this.#openWindow();
  }

  /** Returns false, and drops the item, when its queue is full. Each queue has its own limit, and the lowest goes first. */
  post(item: Out, bytes = 0, queueIndex = 0): boolean {
    while (this.#queues.length <= queueIndex) this.#queues.push({ items: [], bytes: 0 });
    const queue = this.#queues[queueIndex] as { items: Out[]; bytes: number };
    if (queue.bytes > this.limitBytes) return false;
    if (queue.bytes > 0) queue.items.push(item);
    else queue.items = [item];
    queue.bytes += ITEM_BYTES + bytes;
    this.#queued(ITEM_BYTES + bytes);
    return true;
  }

  /** Never dropped for want of room, but replaced by a later item with the same key. It follows the rest of its batch. */
  postLatest(key: string, item: Out): void {
    this.#latest.set(key, item);
    this.#queued(ITEM_BYTES);
  }

  /** Runs it once all that has been posted is on the port. */
  afterFlush(action: () => void): void {
    if (this.#queuedBytes === 0) action();
    else this.#onFlushed.push(action);
  }

  #openWindow(): void {
    this.#unconfirmedBytes = 0;
    this.#queued(0);
  }

  #queued(bytes: number): void {
    this.#queuedBytes += bytes;
    if (!this.#port || this.#isFlushDue || this.#queuedBytes === 0 || this.#unconfirmedBytes >= WINDOW_BYTES) return;
    this.#isFlushDue = true;
    // All that one turn of the loop has read crosses in one message.
    this.clock.soon(this.#flush);
  }

  readonly #flush = (): void => {
    this.#isFlushDue = false;
    this.#unconfirmedBytes += this.#queuedBytes;
    this.#port?.postMessage({ batch: this.#takeBatch(), closesWindow: this.#unconfirmedBytes >= WINDOW_BYTES });
    if (this.#onFlushed.length > 0) for (const action of this.#onFlushed.splice(0)) action();
  };

  #takeBatch(): Out[] {
    let batch: Out[] | undefined;
    for (const queue of this.#queues) {
      if (queue.bytes > 0) batch = batch ? batch.concat(queue.items) : queue.items;
      queue.items = NO_ITEMS;
      queue.bytes = 0;
    }
    this.#queuedBytes = 0;
    if (this.#latest.size === 0) return batch ?? [];
    const latest = [...this.#latest.values()];
    this.#latest.clear();
    return batch ? batch.concat(latest) : latest;
  }
}
