/** A timeout that is started and stopped for every message, and seldom runs out. It keeps one timer for all of them. */
export class Deadline {
  #timer: NodeJS.Timeout | undefined;
  #isRunning = false;

  constructor(
    private readonly delayMs: number,
    private readonly expire: () => void,
  ) {}

  /** Does nothing if it is running already. */
  start(): void {
    if (this.#isRunning) return;
    this.#isRunning = true;
    this.#timer = this.#timer?.refresh() ?? setTimeout(() => this.#isRunning && this.#runOut(), this.delayMs);
  }

  stop(): void {
    this.#isRunning = false;
  }

  dispose(): void {
    clearTimeout(this.#timer);
    this.#isRunning = false;
    this.#timer = undefined;
  }

  #runOut(): void {
    this.#isRunning = false;
    this.expire();
  }
}
