import { ForgeError } from '../../protocol/core/errors.js';
import type { Cases } from '../../protocol/core/operations.js';
import type { JobEffect, LeaseHolder, RunnerInput } from '../../protocol/work/io.js';
import { MAX_WATCHES } from '../../protocol/work/watches.js';
import { onAbort } from '../runtime/on-abort.js';

/** A reader that falls further behind misses the oldest. */
const MAX_UNREAD = 100;

interface Reader {
  readonly unread: (LeaseHolder | null)[];
  wake(): void;
}

/** Turns what the runner sees of each lease into an async iterator. */
export class Watches {
  readonly effects: Cases<Extract<JobEffect, { type: 'seen' }>> = {
    seen: ({ watch, holder }) => {
      const reader = this.#readers.get(watch);
      if (reader && reader.unread.push(holder) > MAX_UNREAD) reader.unread.shift();
      reader?.wake();
    },
  };
  readonly #readers = new Map<number, Reader>();
  #serials = 0;
  #isOver = false;

  constructor(private readonly step: (input: RunnerInput) => void) {}

  follow(name: string, signal: AbortSignal | undefined): AsyncGenerator<LeaseHolder | null, void> {
    const watch = ++this.#serials;
    const holders = this.#read(watch, name, signal);
    const close = holders.return.bind(holders);
    // A generator would first wait for the next change, which may never come.
    holders.return = (value) => {
      this.#end(watch);
      return close(value);
    };
    return holders;
  }

  async *#read(watch: number, name: string, signal: AbortSignal | undefined): AsyncGenerator<LeaseHolder | null, void> {
    if (this.#isOver) return;
    if (this.#readers.size >= MAX_WATCHES)
      throw new ForgeError(
        'LIMIT_EXCEEDED',
        `This node watches ${MAX_WATCHES} leases, which is the limit. End some of the loops.`,
      );
    const reader: Reader = { unread: [], wake: () => undefined };
    this.#readers.set(watch, reader);
    const forget = signal && onAbort(signal, () => reader.wake());
    try {
      this.step({ type: 'watch', watch, name });
      for (signal?.throwIfAborted(); this.#readers.has(watch); signal?.throwIfAborted()) {
        const holder = reader.unread.shift();
        if (holder !== undefined) yield holder;
        else await new Promise<void>((resolve) => Object.assign(reader, { wake: resolve }));
      }
    } finally {
      forget?.();
      this.#end(watch);
    }
  }

  endAll(): void {
    this.#isOver = true;
    for (const watch of this.#readers.keys()) this.#end(watch);
  }

  #end(watch: number): void {
    this.#readers.get(watch)?.wake();
    if (this.#readers.delete(watch)) this.step({ type: 'unwatch', watch });
  }
}
