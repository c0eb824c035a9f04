import TinyQueue from 'tinyqueue';

export interface Cancellable {
  cancel(): void;
}

export class Timer {
  constructor(
    readonly atMs: number,
    readonly order: number,
    public action: (() => void) | undefined,
  ) {}

  cancel(): void {
    this.action = undefined;
  }
}

const FIRST_SWEEP = 4096;

const inOrder = (a: Timer, b: Timer): number => a.atMs - b.atMs || a.order - b.order;

/** Actions in time order, ties in the order they were set. It reads no clock: its owner says what time it is. */
export class Timers {
  #queue = new TinyQueue<Timer>([], inOrder);
  #count = 0;
  #sweepAtLength = FIRST_SWEEP;

  at(atMs: number, action: () => void): Timer {
    const timer = new Timer(atMs, this.#count++, action);
    if (this.#queue.length >= this.#sweepAtLength) this.#sweep();
    this.#queue.push(timer);
    return timer;
  }

  get nextMs(): number {
    while (this.#queue.length > 0 && !this.#queue.peek()?.action) this.#queue.pop();
    return this.#queue.peek()?.atMs ?? Infinity;
  }

  runDue(nowMs: number): void {
    while (this.nextMs <= nowMs) this.#queue.pop()?.action?.();
  }

  /** Cancelled timers leave only from the front, so one that is live would keep a flood's deadlines behind it. */
  #sweep(): void {
    this.#queue = new TinyQueue(
      this.#queue.data.filter(({ action }) => action),
      inOrder,
    );
    this.#sweepAtLength = FIRST_SWEEP + 2 * this.#queue.length;
  }
}
