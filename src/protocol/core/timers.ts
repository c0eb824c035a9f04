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

/** Actions in time order, ties in the order they were set. It reads no clock: its owner says what time it is. */
export class Timers {
  readonly #queue = new TinyQueue<Timer>([], (a, b) => a.atMs - b.atMs || a.order - b.order);
  #count = 0;

  at(atMs: number, action: () => void): Timer {
    const timer = new Timer(atMs, this.#count++, action);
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
}
