import type { Failure } from '../core/errors.js';
import type { Hold, LeaseSpec } from './io.js';
import { Job } from './job.js';
import { ENDED, type Run } from './run.js';

/** Work that is always to be running. Each run has a lease of its own, so after a failure a rival gets its chance. */
export class Singleton extends Job<LeaseSpec> {
  readonly #streak = { failures: 0 };

  protected work(hold: Hold): void {
    if (this.runs.size === 0) this.start(hold, { token: hold.token });
  }

  protected ran(run: Run, problem: string | undefined): void {
    if (problem === undefined) return;
    this.pause(this.noteFailure(run, problem, this.#streak));
    this.askToYield(ENDED);
  }
}

/** The work of `withLease`, which runs once. It may start on a node that is not ready, as a migration must. */
export class Task extends Job<LeaseSpec> {
  #hasRun = false;

  protected override get unfitness(): undefined {
    return undefined;
  }

  override selfChanged(wasReady: boolean): void {
    if (this.#hasRun && wasReady && super.unfitness) this.askToYield(super.unfitness);
  }

  protected work(hold: Hold): void {
    if (!this.#hasRun) this.start(hold, { token: hold.token });
    this.#hasRun = true;
  }

  protected ran(): void {
    this.stop(ENDED);
  }

  protected override refused(failure: Failure): void {
    this.stop(failure);
  }
}
