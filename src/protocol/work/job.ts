import type { Failure } from '../core/errors.js';
import { hasTags } from '../core/limits.js';
import { jitter } from '../core/random.js';
import { quote } from '../core/text.js';
import type { Timer } from '../core/timers.js';
import type { WarningCode } from '../core/warnings.js';
import type { Traits } from '../leases/operations.js';
import { DRAIN_MS } from '../messaging/packets.js';
import type { Hold, HoldOwner, JobSpec, RunnerContext } from './io.js';
import { Run, type RunEnd, type RunTerms } from './run.js';

const FIRST_BACKOFF_MS = 100;
/** Work that has lasted this long starts again as if it had never failed. */
const MAX_BACKOFF_MS = 10_000;
/** Once its work has ended, a job that is stopping gives the quorum this long to hear of it. */
const RELEASE_WAIT_MS = 600;

export const yielding = (why: string): Failure => ({
  code: 'YIELD_REQUESTED',
  message: `${why}, so this work is to end.`,
});

const RETURNED = 'returned before its signal aborted, but it should run until then';

const NOT_READY = yielding('This node is not ready');
const LACKS_TAGS = yielding('This node no longer has the tags');

/**
 * What `withLease`, `singleton`, `every` and `shards` share: a job claims a lease while it wants work, runs under it, and
 * releases it only when that work has ended. The kinds differ in what they start, and when.
 */
export abstract class Job<Spec extends JobSpec = JobSpec> implements HoldOwner {
  /** By shard. Other kinds have one at most. */
  readonly runs = new Map<number, Run>();
  protected hold: Hold | undefined;
  /** Its last work was given up on, so its lease counts as lost. */
  #overdue: Failure | undefined;
  #stopReason: Failure | undefined;
  #unclosedClaims = 0;
  #refusals = 0;
  #pause: Timer | undefined;
  #stopDeadline: Timer | undefined;
  #isOver = false;

  constructor(
    protected readonly context: RunnerContext,
    readonly id: number,
    readonly spec: Spec,
  ) {}

  /** The lease is held, and may be worked under. */
  protected abstract work(hold: Hold): void;
  /** The run has ended. With a `problem`, nobody had asked it to, and that is empty if it only returned. */
  protected abstract ran(run: Run, problem: string | undefined, isOverdue: boolean): void;

  protected get traits(): Traits {
    const { kind, releaseOnCrash } = this.spec;
    return { kind: kind === 'shards' ? 'seat' : kind, ...(releaseOnCrash && { releaseOnCrash }) };
  }

  protected get mayClaim(): boolean {
    return true;
  }

  /** Whether a lease whose work has ended may go. */
  protected get mayRelease(): boolean {
    return true;
  }

  /** Whether it has requests of its own under way, which a stop waits for. */
  protected get isAsking(): boolean {
    return false;
  }

  protected get isOver(): boolean {
    return this.#isOver;
  }

  /** Why this process wants no work, if it wants none. */
  protected get reasonToIdle(): Failure | undefined {
    return this.#stopReason ?? this.unfitness;
  }

  protected get unfitness(): Failure | undefined {
    const { ready, tags } = this.context.self;
    if (!ready) return NOT_READY;
    return hasTags(tags, this.spec.tags) ? undefined : LACKS_TAGS;
  }

  protected isHeld(nowMs: number): boolean {
    return (this.hold?.validUntilMs ?? -Infinity) > nowMs;
  }

  /** How many runs are valid. */
  running(nowMs: number): number {
    return [...this.runs.values()].filter(({ validUntilMs }) => validUntilMs > nowMs).length;
  }

  stop(reason: Failure): void {
    this.#stopReason ??= reason;
    this.askToYield(reason);
  }

  selfChanged(_wasReady: boolean): void {
    if (this.reasonToIdle) this.askToYield(this.reasonToIdle);
    this.context.reviewSoon(this);
  }

  yieldHold(hold: Hold, reason: Failure): void {
    if (hold === this.hold) this.askToYield(reason);
  }

  protected askToYield(reason: Failure): void {
    this.context.reviewSoon(this);
    if (!this.hold || this.hold.reasonToYield) return;
    this.hold.reasonToYield = reason;
    for (const run of this.runs.values()) run.askToYield(reason);
  }

  review(): void {
    if (this.#isOver) return;
    const { context, spec } = this;
    if (this.hold?.token && !this.hold.reasonToYield) this.work(this.hold);
    const isIdle = this.runs.size === 0;
    if (this.hold?.reasonToYield && isIdle && this.mayRelease) this.#release();
    if (!this.hold && !this.reasonToIdle && !this.#pause && this.mayClaim && (isIdle || spec.kind === 'shards')) {
      this.#unclosedClaims++;
      this.hold = context.acquire(this, spec.name, spec.ttlMs, this.traits);
    }
    if (!this.#stopReason || !isIdle) return;
    const finish = (): void => this.#finish(this.#stopReason as Failure);
    if (this.#unclosedClaims === 0 && !this.isAsking) finish();
    else this.#stopDeadline ??= context.after(this.isAsking ? DRAIN_MS : RELEASE_WAIT_MS, finish);
  }

  ended(hold: Hold, failure: Failure): void {
    if (hold !== this.hold) return;
    this.hold = undefined;
    for (const run of this.runs.values()) run.lose(failure);
    this.#overdue = undefined;
    if (hold.token === 0) this.refused(failure);
    else this.#refusals = 0;
    this.context.reviewSoon(this);
  }

  closed(): void {
    this.#unclosedClaims--;
    this.context.reviewSoon(this);
  }

  protected start(hold: Hold, terms: RunTerms): void {
    const key = terms.shard ?? 0;
    const run: Run = new Run(this.context, hold, terms, this.spec.drainTimeoutMs, (end, wasAsked) => {
      this.runs.delete(key);
      const problem = problemOf(end);
      if (end === 'overdue') this.#giveUpOn(run);
      // The caller of `withLease` is given the error itself.
      else if (wasAsked && problem && this.spec.kind !== 'task')
        this.warn('WORK_FAILED', `${this.title(run)} was ending, and ${problem}.`);
      this.ran(run, wasAsked ? undefined : problem, end === 'overdue');
      this.context.reviewSoon(this);
    });
    this.runs.set(key, run);
    this.context.perform({ type: 'start', job: this.id, run });
    if (hold.reasonToYield) run.askToYield(hold.reasonToYield);
    this.#stopDeadline?.cancel();
    this.#stopDeadline = undefined;
  }

  protected finished(): void {
    // Most kinds leave nothing behind.
  }

  protected refused(failure: Failure): void {
    this.warnOfRefusal(failure);
    this.pause(this.backoffMs(this.#refusals++));
  }

  protected warnOfRefusal({ code, message }: Failure): void {
    this.warn('WORK_REFUSED', `${this.title()} cannot start, and will be tried again. ${code}: ${message}`);
  }

  /** No lease is claimed for so long. */
  protected pause(delayMs: number): void {
    this.#pause?.cancel();
    this.#pause = this.context.after(delayMs, () => {
      this.#pause = undefined;
      this.context.reviewSoon(this);
    });
  }

  protected backoffMs(failures: number): number {
    return jitter(this.context.random, Math.min(MAX_BACKOFF_MS, FIRST_BACKOFF_MS * 2 ** failures));
  }

  /** Warns of a run that ended unasked, counts it in `streak`, and returns how long to wait before the next. */
  protected noteFailure(run: Run, problem: string, streak: { failures: number }): number {
    this.warn('WORK_FAILED', `${this.title(run)} ${problem || RETURNED}. It will be started again.`);
    if (this.context.nowMs - run.startedAtMs >= MAX_BACKOFF_MS) streak.failures = 0;
    return this.backoffMs(streak.failures++);
  }

  protected warn(code: WarningCode, message: string): void {
    this.context.perform({ type: 'emit', event: { event: 'warning', code, message } });
  }

  protected title(run?: Run): string {
    const name = quote(this.spec.name);
    if (run?.shard !== undefined) return `Shard ${run.shard} of ${name}`;
    return `The ${{ task: 'work under', singleton: 'singleton', schedule: 'schedule', shards: 'group' }[this.spec.kind]} ${name}`;
  }

  #giveUpOn(run: Run): void {
    const message = `${this.title(run)} had not ended ${this.spec.drainTimeoutMs} ms after its signal aborted, so it no longer holds its lease. Have it heed the signal, and not await its own stop(), or raise "drainTimeoutMs".`;
    if (run.hold === this.hold) this.#overdue = { code: 'LEASE_LOST', message };
    this.warn('DRAIN_TIMED_OUT', message);
  }

  #release(): void {
    const { hold } = this;
    this.hold = undefined;
    if (hold) this.context.release(hold, this.#overdue, this.reasonToIdle !== undefined);
    this.#overdue = undefined;
  }

  #finish(reason: Failure): void {
    this.#isOver = true;
    this.#stopDeadline?.cancel();
    this.#pause?.cancel();
    this.#release();
    this.finished();
    this.context.perform({ type: 'stopped', job: this.id, reason });
  }
}

function problemOf(end: RunEnd): string {
  return end !== 'overdue' && end.error !== undefined ? `failed: ${end.error}` : '';
}
