import type { Refuter } from './suspicion/refuter.js';
import type { Context } from './view/context.js';

/** This node is ready while its program says so, and that program's event loop is turning. */
export class Readiness {
  #isStuck = false;
  #beats = 0;
  #beatAtMs: number;

  constructor(
    private readonly context: Context,
    private readonly refuter: Refuter,
    private isWanted: boolean,
    private readonly stuckAfterMs: number,
  ) {
    this.#beatAtMs = context.runtime.nowMs;
  }

  want(isWanted: boolean): void {
    this.isWanted = isWanted;
    this.#announce();
  }

  /** `beats` counts up for as long as the host's event loop turns. */
  hostSeen(beats: number): void {
    const { runtime } = this.context;
    if (beats !== this.#beats) this.#beatAtMs = runtime.nowMs;
    this.#beats = beats;
    this.#isStuck = runtime.nowMs - this.#beatAtMs >= this.stuckAfterMs;
    if (this.#isStuck)
      runtime.warn(
        'HOST_STUCK',
        `The main thread was blocked for over ${this.stuckAfterMs} ms, so this node showed as not ready. Move long work off it.`,
      );
    this.#announce();
  }

  /** When the whole process stood still, the host had no chance to beat. */
  startAfresh(): void {
    if (!this.#isStuck) this.#beatAtMs = this.context.runtime.nowMs;
  }

  #announce(): void {
    this.refuter.update({ ready: this.isWanted && !this.#isStuck });
  }
}
