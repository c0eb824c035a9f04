import { hashText } from '../../protocol/core/hash.js';
import { choose } from '../../protocol/core/random.js';
import type { Cluster } from '../cluster.js';
import { between } from '../seeded.js';
import { type Fault, Violation } from './faults.js';

export interface ChaosResult {
  readonly seed: number;
  /** Of every fault and event, with its time. The same seed gives the same one. */
  readonly traceHash: string;
  readonly faults: number;
  readonly violation?: string;
  /** Kept only when asked for. */
  readonly trace?: readonly string[];
}

/** One seeded run: it strikes a cluster with faults, and keeps the trace. */
export class ChaosRun {
  readonly #undos = new Set<() => void>();
  readonly #trace: string[] | undefined;
  #hash = 0;
  #faults = 0;

  constructor(
    private readonly cluster: Cluster,
    keepsTrace: boolean,
  ) {
    this.#trace = keepsTrace ? [] : undefined;
    cluster.observers.add((node, event) => this.note(`${node.host} ${JSON.stringify(event)}`));
  }

  note(line: string): void {
    const timed = `${(this.cluster.clock.nowMs / 1000).toFixed(4).padStart(9)} ${line}`;
    this.#hash = hashText(`${this.#hash}${timed}`);
    this.#trace?.push(timed);
  }

  /** The seed picks which faults there are and how often they strike: a mix of all at once would hide the rarer bugs. Those in `always` get a quarter of the strikes. */
  strikeFor(durationMs: number, catalogue: readonly Fault[], afterEach: () => void, ...always: Fault[]): void {
    const { random, clock } = this.cluster;
    const share = between(random, 0.1, 0.7);
    const mix = [choose(random, catalogue) as Fault, ...catalogue.filter(() => random() < share)];
    const meanGapMs = between(random, 700, 7000);
    for (const endMs = clock.nowMs + durationMs; clock.nowMs < endMs; ) {
      this.#strike(choose(random, always.length > 0 && random() < 0.25 ? always : mix) as Fault, afterEach);
      clock.runFor(Math.min(endMs - clock.nowMs, -Math.log(1 - random()) * meanGapMs));
    }
    this.note('heal everything');
    for (const undo of [...this.#undos].reverse()) undo();
    this.cluster.setLinkProfile({});
  }

  /** Runs the scenario, and turns what a checker or the code under test throws into the result. */
  play(seed: number, scenario: () => void): ChaosResult {
    let violation: string | undefined;
    try {
      scenario();
    } catch (error) {
      violation = error instanceof Violation ? error.message : `crash: ${(error as Error).stack}`;
      this.note(violation);
    }
    const traceHash = (this.#hash >>> 0).toString(16).padStart(8, '0');
    return { seed, traceHash, faults: this.#faults, violation, trace: this.#trace };
  }

  #strike(fault: Fault, afterEach: () => void): void {
    const { random, clock } = this.cluster;
    const struck = fault(this.cluster);
    if (!struck) return;
    this.#faults++;
    this.note(`FAULT ${struck.what}`);
    afterEach();
    if (!struck.undo) return;
    const undo = (): void => {
      if (!this.#undos.delete(undo)) return;
      this.note(`UNDO ${struck.what}`);
      afterEach();
      struck.undo?.();
    };
    this.#undos.add(undo);
    clock.after(100 * 200 ** random() + (struck.atLeastMs || (random() < 0.3 ? 6000 : 0)), undo);
  }
}
