import type { NodeEvent } from '../../api/events.js';
import type { Cluster } from '../cluster.js';
import type { SimRun } from '../job.js';
import { type SimNode, WALL_CLOCK_AT_START_MS } from '../node.js';
import { Violation } from './faults.js';

// These judge from what the users' functions are given, the events, and true time. They share no logic with the protocol.

/** A reading of the clocks is carried forward for a moment, on a clock that may drift. */
const EARLY_MS = 150;

const keyOf = (name: string, shard: number | undefined): string => (shard === undefined ? name : `${name}/${shard}`);

/** Watches every run of every singleton, schedule and shard. */
export class WorkCheckers {
  /** By name and shard. */
  readonly #lastRuns = new Map<string, SimRun>();
  readonly #ticks = new Set<string>();
  readonly #saidCrashed = new Set<string>();
  /** A leader whose clock is wrong has been without any peer to compare it with. */
  #wasUnchecked = false;

  constructor(private readonly cluster: Cluster) {
    cluster.observers.add((node, event) => this.#checkEvent(node, event));
    cluster.onStep = ({ spec, quorum, id }) => {
      if (spec.wallClock.errorMs > 0 && quorum.leadership)
        this.#wasUnchecked ||= quorum.machine.view.alive().every((other) => other === id);
    };
  }

  get wallClockMs(): number {
    return WALL_CLOCK_AT_START_MS + this.cluster.clock.nowMs;
  }

  /** The run that is valid now, if any is. */
  validRun(name: string, shard?: number): SimRun | undefined {
    const run = this.#lastRuns.get(keyOf(name, shard));
    return run?.isValid ? run : undefined;
  }

  /** Call whenever a users' function is called. */
  started(run: SimRun): void {
    const { job, view } = run;
    const key = keyOf(job.spec.name, view.shard);
    const last = this.#lastRuns.get(key);
    if (last && job.spec.releaseOnCrash && [last, run].some((each) => this.#saidCrashed.has(each.job.node.host))) {
      // The two may overlap, and the token says which is the owner.
      if (last.view.token > view.token) return;
    } else if (last?.isValid) {
      throw new Violation('no two valid owners', `${last.job.node.host} and ${job.node.host} both run ${key}`);
    }
    const isRestart = last?.job === job && view.shard !== undefined && last.view.token === view.token;
    if (last && last.view.token >= view.token && !isRestart)
      throw new Violation('the token of work only rises', `${key} went from ${last.view.token} to ${view.token}`);
    this.#lastRuns.set(key, run);
    if (view.tickMs !== undefined) this.#checkTick(key, view.tickMs, job.node.host);
  }

  #checkTick(name: string, tickMs: number, host: string): void {
    if (this.#ticks.has(`${name} ${tickMs}`))
      throw new Violation('no tick runs twice', `${host} ran ${tickMs} of ${name} again`);
    this.#ticks.add(`${name} ${tickMs}`);
    if (tickMs > this.wallClockMs + EARLY_MS && !this.#wasUnchecked)
      throw new Violation(
        'no tick runs early',
        `${host} ran ${name} ${Math.round(tickMs - this.wallClockMs)} ms early`,
      );
  }

  #checkEvent(node: SimNode, event: NodeEvent): void {
    if (event.event === 'member' && event.reason === 'refused') this.#saidCrashed.add(event.id);
    if (event.event !== 'lease' || event.reason !== 'released') return;
    const key = keyOf(event.name, event.shard);
    const run = this.#lastRuns.get(key);
    if (
      run?.job.node === node &&
      run.view.token >= event.token &&
      !run.isSettled &&
      run.view.reason?.code !== 'LEASE_LOST'
    )
      throw new Violation('work keeps its lease while it drains', `${node.host} released ${key} under its work`);
  }
}
