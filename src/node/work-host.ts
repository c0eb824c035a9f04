import { within } from '../actors/runtime/platform.js';
import type { RunnerActor } from '../actors/work/runner-actor.js';
import { ForgeError, QUORUM_OFF } from '../protocol/core/errors.js';

/** How long a stop gives the quorum to hear of its releases: several times what they take. */
const RELEASE_MS = 600;
const RELEASE_MS_PER_CLAIM = 0.3;

/** What a method needs the runner for. */
export type Use = 'job' | 'lock' | 'handler' | 'request';

/** One process's runner: who may use it, and the order in which it is wound down. */
export class WorkHost {
  /** It is made at its first use. */
  current: RunnerActor | undefined;
  #isDraining = false;

  constructor(
    readonly hasQuorum: boolean,
    private readonly open: () => RunnerActor,
    private readonly requireRunning: () => void,
  ) {}

  /** Work that a stop is draining may still take a lock, and send a request. */
  runner(use: Use): RunnerActor {
    const isStillServed = use === 'request' ? this.current : use === 'lock' && this.#isDraining;
    if (!isStillServed) this.requireRunning();
    if (!this.hasQuorum && (use === 'job' || use === 'lock')) throw ForgeError.from(QUORUM_OFF);
    this.current ??= this.open();
    return this.current;
  }

  /** Ends every job. Resolves with whether there was any. */
  async drain(reason: ForgeError, then?: () => Promise<void>): Promise<boolean> {
    const jobs = this.current?.jobs;
    const wasAny = Boolean(jobs?.size);
    this.#isDraining = true;
    if (wasAny) await jobs?.stopAll(reason);
    await then?.();
    this.#isDraining = false;
    // The locks that were asked for meanwhile.
    await jobs?.stopAll(reason);
    return wasAny;
  }

  async stop(reason: ForgeError): Promise<void> {
    if (!this.current) return;
    const { clock, claims, watches, messages } = this.current;
    // Work may rely on a handler, a bare lease or a watch until it has drained.
    await this.drain(reason, () => messages.drain());
    watches.endAll();
    await within(clock, RELEASE_MS + RELEASE_MS_PER_CLAIM * claims.size, claims.endAll(reason));
  }
}
