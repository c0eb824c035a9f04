import { median } from '../median.js';
import type { Context } from '../membership/context.js';
import type { Echo, Prober, Target } from '../membership/prober.js';
import { type Route, STREAM_DEADLINE_MS } from '../network.js';
import { type Link, MAX_TRIAL_MEMBERS, TRIAL_PINGS } from './messages.js';

const PING_GAP_MS = 60;
/** A question comes by three ways, and every member of a checkup may be asking at once. */
const MAX_OPEN = 4 * MAX_TRIAL_MEMBERS;

interface Tally {
  readonly target: Target;
  readonly roundTripsMs: Record<Route['via'], number[]>;
}

interface Trial {
  readonly startMs: number;
  readonly tallies: readonly Tally[];
  readonly report: (links: Link[]) => void;
  rounds: number;
}

/**
 * Tries this node's links to others. A trial counts only the pings sent since it was asked for, so it never reports
 * a fault that has been mended. Trials that overlap share their pings, so many cost little more than one.
 */
export class LinkTrials {
  readonly #context: Context;
  readonly #prober: Prober;
  readonly #open = new Set<Trial>();

  constructor(context: Context, prober: Prober) {
    this.#context = context;
    this.#prober = prober;
  }

  begin(targets: readonly Target[], report: Trial['report']): void {
    const { runtime } = this.#context;
    if (this.#open.size >= MAX_OPEN) return;
    const tallies = targets
      .filter(({ id }) => id !== runtime.self.id)
      .slice(0, MAX_TRIAL_MEMBERS)
      .map((target) => ({ target, roundTripsMs: { datagram: [], stream: [] } }));
    if (this.#open.add({ startMs: runtime.nowMs, tallies, report, rounds: 0 }).size === 1) this.#round();
  }

  #round(): void {
    for (const trial of this.#open) if (this.#isOver(trial)) this.#end(trial);
    const pinging = [...this.#open].filter(({ rounds }) => rounds < TRIAL_PINGS);
    this.#ping('datagram', pinging);
    this.#ping(
      'stream',
      pinging.filter(({ rounds }) => rounds % (TRIAL_PINGS / 2) === 0),
    );
    for (const trial of pinging) trial.rounds++;
    if (this.#open.size > 0) this.#context.runtime.afterAbout(PING_GAP_MS, () => this.#round());
  }

  #ping(via: Route['via'], trials: readonly Trial[]): void {
    const sharers = new Map<string, Tally[]>();
    for (const tally of trials.flatMap(({ tallies }) => tallies)) {
      const key = `${tally.target.boot} ${tally.target.addr} ${tally.target.id}`;
      const tallies = sharers.get(key) ?? [];
      const count = ({ roundTripMs }: Echo): void => {
        for (const { roundTripsMs } of tallies) roundTripsMs[via].push(roundTripMs);
      };
      sharers.set(key, tallies);
      if (tallies.push(tally) === 1) this.#prober.ping(tally.target, via, count, via === 'stream');
    }
  }

  #isOver({ startMs, tallies, rounds }: Trial): boolean {
    const isClear = tallies.every(
      ({ roundTripsMs: { datagram, stream } }) => datagram.length === TRIAL_PINGS && stream.length > 0,
    );
    return isClear || (rounds === TRIAL_PINGS && this.#context.runtime.nowMs - startMs >= STREAM_DEADLINE_MS);
  }

  #end(trial: Trial): void {
    const { contacts } = this.#context;
    this.#open.delete(trial);
    trial.report(
      trial.tallies.map(({ target: { id }, roundTripsMs: { datagram, stream } }) => ({
        to: id,
        datagramAnswers: datagram.length,
        streamAnswered: stream.length > 0,
        datagramHeard: (contacts.get(id)?.lastDatagramMs ?? Number.NEGATIVE_INFINITY) >= trial.startMs,
        roundTripMs: median(datagram) ?? null,
      })),
    );
  }
}
