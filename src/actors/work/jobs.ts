import { type Failure, ForgeError, messageOf } from '../../protocol/core/errors.js';
import type { Cases } from '../../protocol/core/operations.js';
import { type LeaseLimits, MAX_CLAIMS, requireLeaseTerms } from '../../protocol/leases/settings.js';
import {
  DEFAULT_DRAIN_TIMEOUT_MS,
  type JobEffect,
  type JobSpec,
  MAX_JOBS,
  type RunnerInput,
  type RunView,
} from '../../protocol/work/io.js';
import type { Job } from '../../protocol/work/job.js';
import { Schedule } from '../../protocol/work/schedule.js';
import { inMicrotask } from '../runtime/clocks.js';
import type { Clock } from '../runtime/platform.js';
import { defaultTtlMs } from './claims.js';

const MAX_ERROR_LENGTH = 1000;

/** What work is given. */
export interface WorkContext {
  /** Higher than that of every earlier owner. Send it with each write, and have the store refuse a lower one. */
  readonly token: number;
  /** Aborts, with a `ForgeError`, when the work should end: its lease is lost, or it is asked to yield. */
  readonly signal: AbortSignal;
  /** Reads the clock. It stays true while work that was asked to yield drains. Once false, it stays so. */
  isValid(): boolean;
}

/** One job of one process, for the metrics. */
export interface WorkFigure {
  readonly kind: string;
  readonly name: string;
  readonly wanted: number;
  readonly running: number;
  readonly lastTickMs: number;
}

export type Work = (context: WorkContext, run: RunView) => unknown;

type Optional = 'ttlMs' | 'releaseOnCrash' | 'drainTimeoutMs' | 'tags';
export type JobTerms<Spec = JobSpec> = Spec extends JobSpec
  ? Omit<Spec, Optional> & Partial<Pick<Spec, Optional>>
  : never;

/** A job, as its host has it. */
export interface OpenJob {
  /** For reading only. */
  readonly state: Job;
  /** Resolves with why it has ended. */
  readonly stopped: Promise<Failure>;
  /** Its work's signal gets `cause`, if there is one. */
  stop(reason: Failure, cause?: unknown): Promise<void>;
}

export const STOPPED: Failure = { code: 'STOPPED', message: 'This job was stopped, so its work is to end.' };

/** What a program is given of it. */
export function stoppable(job: OpenJob): AsyncDisposable & { stop(): Promise<void> } {
  const stop = (): Promise<void> => job.stop(STOPPED);
  return { stop, [Symbol.asyncDispose]: stop };
}

interface Entry {
  readonly work: Work;
  readonly onAccepted: ((failure: Failure | undefined) => void) | undefined;
  cause?: unknown;
  readonly stop: OpenJob['stop'];
  stopped(reason: Failure): void;
}

/** Calls users' functions and aborts their signals, as the runner says. Nothing that they throw gets past it. */
export class Jobs {
  readonly effects: Cases<Extract<JobEffect, { type: 'start' | 'abort' | 'accepted' | 'stopped' }>> = {
    // Later, so that users' code never runs in the middle of a step's effects.
    start: ({ job, run }) => {
      const entry = this.#entries.get(job) as Entry;
      inMicrotask(() => this.#run(entry, run));
    },
    abort: ({ run }) => inMicrotask(() => this.#aborters.get(run)?.()),
    accepted: ({ job, failure }) => this.#entries.get(job)?.onAccepted?.(failure),
    stopped: ({ job, reason }) => {
      this.#entries.get(job)?.stopped(reason);
      this.#entries.delete(job);
      this.#standing.delete(job);
    },
  };
  readonly #entries = new Map<number, Entry>();
  /** All but those of `withLease`. */
  readonly #standing = new Map<number, Job>();
  readonly #aborters = new WeakMap<RunView, () => void>();
  #serials = 0;

  constructor(
    private readonly step: (input: RunnerInput) => void,
    private readonly clock: Clock,
    private readonly limits: LeaseLimits,
    private readonly states: ReadonlyMap<number, Job>,
  ) {}

  get size(): number {
    return this.#entries.size;
  }

  get longestDrainMs(): number {
    return Math.max(0, ...Array.from(this.states.values(), ({ spec }) => spec.drainTimeoutMs));
  }

  get figures(): WorkFigure[] {
    const { nowMs } = this.clock;
    return Array.from(this.#standing.values(), (job) => {
      const { spec } = job;
      const wanted = spec.kind === 'shards' ? spec.count : 1;
      const lastTickMs = job instanceof Schedule ? job.lastTickMs : 0;
      return { kind: spec.kind, name: spec.name, wanted, running: job.running(nowMs), lastTickMs };
    });
  }

  open(terms: JobTerms, work: Work, onAccepted?: Entry['onAccepted']): OpenJob {
    const {
      ttlMs = defaultTtlMs(this.limits),
      drainTimeoutMs = DEFAULT_DRAIN_TIMEOUT_MS,
      releaseOnCrash = false,
      tags = {},
    } = terms;
    const spec = { ...terms, ttlMs, drainTimeoutMs, releaseOnCrash, tags };
    const isTask = spec.kind === 'task';
    requireLeaseTerms(spec, this.limits.maxLeaseTtlMs);
    if (isTask ? this.size >= MAX_CLAIMS : this.#standing.size >= MAX_JOBS) {
      const what = isTask
        ? `${MAX_CLAIMS} calls of withLease under way`
        : `${MAX_JOBS} singletons, schedules and groups`;
      throw new ForgeError('LIMIT_EXCEEDED', `This node has ${what}, which is the limit. End some.`);
    }
    const id = ++this.#serials;
    let entry!: Entry;
    const stop: OpenJob['stop'] = async (reason, cause) => {
      entry.cause ??= cause;
      this.step({ type: 'stop', job: id, reason });
      await stopped;
    };
    const stopped = new Promise<Failure>((resolve) => {
      entry = { work, onAccepted, stop, stopped: resolve };
    });
    this.#entries.set(id, entry);
    this.step({ type: 'add', job: id, spec });
    const state = this.states.get(id) as Job;
    if (!isTask) this.#standing.set(id, state);
    return { state, stopped, stop };
  }

  stopAll(reason: Failure): Promise<unknown> {
    return Promise.all([...this.#entries.values()].map(({ stop }) => stop(reason)));
  }

  async #run(entry: Entry, run: RunView): Promise<void> {
    const controller = new AbortController();
    const isValid = (): boolean => this.clock.nowMs < run.validUntilMs;
    let error: string | undefined;
    // The abort comes after the call, even if it is due already, so that work which only listens for it hears it.
    this.#aborters.set(run, () => controller.abort(entry.cause ?? ForgeError.from(run.reason as Failure)));
    try {
      await entry.work({ token: run.token, signal: controller.signal, isValid }, run);
    } catch (thrown) {
      if (!isAbort(thrown, controller.signal)) error = describeThrown(thrown);
    }
    this.step({ type: 'settled', run, error });
  }
}

/** Anything can be thrown, even what cannot be made into text. */
export function describeThrown(thrown: unknown): string {
  try {
    return String(messageOf(thrown)).slice(0, MAX_ERROR_LENGTH).replace(/\.$/, '');
  } catch {
    return 'a value that is not an Error';
  }
}

function isAbort(thrown: unknown, { aborted, reason }: AbortSignal): boolean {
  return aborted && (thrown === reason || (thrown instanceof Error && thrown.name === 'AbortError'));
}
