import { STOP_STEP_MS } from '../actors/actor-system.js';
import { within } from '../actors/runtime/clocks.js';
import { RunnerActor, type RunnerHost, type WorkEvent } from '../actors/work/runner-actor.js';
import { RemoteLeases } from '../api/remote-leases.js';
import type { WorkService } from '../api/service.js';
import type { Config } from '../config/config.js';
import { ForgeError, QUORUM_OFF } from '../protocol/core/errors.js';
import type { RunnerNotice, Self } from '../protocol/work/io.js';
import type { Job } from '../protocol/work/job.js';

/** Several times what a release takes in a large batch. */
const STOP_MS_PER_CLAIM = 0.3;

export interface WorkLinks {
  readonly send: RunnerHost['send'];
  emit(event: WorkEvent): void;
  session(): string | undefined;
  requireRunning(): void;
}

/** The leases and work of one node: those of its own process, and those that others hold through its socket. */
export class WorkHost implements WorkService {
  readonly noticeReaders = new Set<(notice: RunnerNotice) => void>();
  readonly remoteLeases: RemoteLeases;
  self: Self;
  #runner: RunnerActor | undefined;
  #isDraining = false;

  constructor(
    private readonly config: Config,
    private readonly links: WorkLinks,
  ) {
    this.self = { type: 'self', id: config.id, ready: true, tags: config.tags };
    this.remoteLeases = new RemoteLeases(config.quorum?.maxLeaseTtlMs ?? 0, links.emit);
  }

  get jobs(): Job[] {
    return this.#runner?.jobs.standing ?? [];
  }

  /** It is made at its first use. Work that a stop is draining may still take a lock. */
  runner(isForLock = false): RunnerActor {
    const { send, emit, session, requireRunning } = this.links;
    const limits = this.config.quorum;
    if (!isForLock || !this.#isDraining) requireRunning();
    if (!limits) throw ForgeError.from(QUORUM_OFF);
    this.#runner ??= new RunnerActor({ limits, self: this.self, session: session(), send, emit });
    return this.#runner;
  }

  notify(notice: RunnerNotice): void {
    if (notice.type === 'self') this.self = notice;
    if (notice.type === 'granted') this.remoteLeases.granted(notice);
    this.#runner?.notify(notice);
    for (const read of this.noticeReaders) read(notice);
  }

  /** Ends every job. Resolves with whether there was any. */
  async drain(reason: ForgeError): Promise<boolean> {
    const jobs = this.#runner?.jobs;
    if (!jobs?.size) return false;
    // The second round is for the locks that were asked for during the first.
    for (const isFirst of [true, false]) {
      this.#isDraining = isFirst;
      await jobs.stopAll(reason);
    }
    return true;
  }

  async stop(reason: ForgeError): Promise<void> {
    const { jobs, claims, watches } = this.#runner ?? {};
    // Work may rely on a bare lease, or a watch, until it has drained.
    if (jobs?.size) await this.drain(reason);
    watches?.endAll();
    await within(STOP_STEP_MS + STOP_MS_PER_CLAIM * (claims?.size ?? 0), claims?.endAll(reason));
  }
}
