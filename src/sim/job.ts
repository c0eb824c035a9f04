import type { Failure } from '../protocol/core/errors.js';
import type { JobSpec, RunnerInput, RunView } from '../protocol/work/io.js';
import type { Process } from './process.js';

interface Place {
  readonly host: string;
  readonly process: Process;
  readonly isUp: boolean;
}

/** The users' function. It ends when it calls `settle`. */
export type SimWork = (run: SimRun) => void;

/** One call of it. */
export class SimRun {
  onAbort: (() => void) | undefined;
  isSettled = false;

  constructor(
    readonly job: SimJob,
    readonly view: RunView,
    private readonly step: (input: RunnerInput) => void,
  ) {}

  /** What `isValid()` would say now, even in a process that is paused. */
  get isValid(): boolean {
    const { isUp, process } = this.job.node;
    return isUp && process.nowMs < this.view.validUntilMs;
  }

  settle(error?: string): void {
    if (!this.isSettled) this.step({ type: 'settled', run: this.view, error });
    this.isSettled = true;
  }
}

const runs = new WeakMap<RunView, SimRun>();

/** An application's singleton, schedule or part in a group. */
export class SimJob {
  refusal: Failure | undefined;
  readonly #onStopped: (() => void)[] = [];

  constructor(
    readonly node: Place,
    readonly id: number,
    readonly spec: JobSpec,
    private readonly work: SimWork,
    private readonly step: (input: RunnerInput) => void,
  ) {}

  static abort(view: RunView): void {
    runs.get(view)?.onAbort?.();
  }

  start(view: RunView): void {
    const run = new SimRun(this, view, this.step);
    runs.set(view, run);
    this.work(run);
  }

  stop(done?: () => void): void {
    if (done) this.#onStopped.push(done);
    this.step({ type: 'stop', job: this.id, reason: { code: 'STOPPED', message: 'It was stopped.' } });
  }

  stopped(): void {
    for (const done of this.#onStopped.splice(0)) done();
  }
}
