import { STREAM_DEADLINE_MS } from '../core/network.js';
import { median } from '../core/statistics.js';
import type { Prober, Target } from '../membership/probing/prober.js';
import type { Context } from '../membership/view/context.js';
import { CHECK_PINGS, type Link, MAX_CHECKED_MEMBERS } from './messages.js';

const PING_GAP_MS = 60;
/** More than one packet on any usual path, so the first is as large as the sender thinks that one may be. */
const PADDING = '.'.repeat(2000);
const ROUNDS_PER_STREAM_PING = 5;
/** A question comes by three ways, and every member of a checkup may be asking at once. */
const MAX_OPEN = 4 * MAX_CHECKED_MEMBERS;

/** What one check has found of one link. */
interface Tally {
  readonly target: Target;
  readonly roundTripsMs: number[];
  /** Of a ping sent on the first answer. The others may all have waited out one pause. */
  awakeRoundTripMs?: number;
  streamAnswered: boolean;
  largeSentAtMs?: number;
  largeAnswered?: boolean;
}

interface Check {
  readonly startMs: number;
  readonly tallies: readonly Tally[];
  readonly report: (links: Link[]) => void;
  rounds: number;
}

/**
 * Tries this node's links to others. A check counts only the pings sent since it was asked for, so it never reports
 * a fault that has been fixed. Checks that overlap share the pings to the members that they have in common.
 */
export class LinkChecks {
  readonly #open = new Set<Check>();

  constructor(
    private readonly context: Context,
    private readonly prober: Prober,
  ) {}

  begin(targets: readonly Target[], report: Check['report']): void {
    const { runtime } = this.context;
    if (this.#open.size >= MAX_OPEN) return;
    const tallies = targets
      .filter(({ id }) => id !== runtime.self.id)
      .slice(0, MAX_CHECKED_MEMBERS)
      .map((target) => ({ target, roundTripsMs: [], streamAnswered: false }));
    if (this.#open.add({ startMs: runtime.nowMs, tallies, report, rounds: 0 }).size === 1) this.#round();
  }

  #round(): void {
    for (const check of this.#open) if (this.#isOver(check)) this.#end(check);
    for (const [target, tallies] of this.#due(({ rounds }) => rounds < CHECK_PINGS)) this.#tryDatagram(target, tallies);
    // Until answered, because a ping is lost with the stream that an earlier check has left stuck.
    const needsStream = ({ rounds }: Check, { streamAnswered }: Tally): boolean =>
      !streamAnswered && rounds % ROUNDS_PER_STREAM_PING === 0;
    for (const [target, tallies] of this.#due(needsStream)) this.#tryStream(target, tallies);
    // A lost large ping blocks the stream. So it waits until the other copies of this question have tried a small one.
    const needsLarge = ({ rounds }: Check, { streamAnswered, largeSentAtMs }: Tally): boolean =>
      streamAnswered && largeSentAtMs === undefined && rounds > ROUNDS_PER_STREAM_PING;
    for (const [target, tallies] of this.#due(needsLarge)) this.#tryLarge(target, tallies);
    for (const check of this.#open) check.rounds++;
    if (this.#open.size > 0) this.context.runtime.afterAbout(PING_GAP_MS, () => this.#round());
  }

  /** Each target once, with the tallies that share its ping. */
  #due(isDue: (check: Check, tally: Tally) => boolean): Iterable<[Target, Tally[]]> {
    const groups = new Map<string, [Target, Tally[]]>();
    for (const tally of [...this.#open].flatMap((check) => check.tallies.filter((tally) => isDue(check, tally)))) {
      const { target } = tally;
      const key = `${target.boot} ${target.addr} ${target.id}`;
      groups.set(key, [target, [...(groups.get(key)?.[1] ?? []), tally]]);
    }
    return groups.values();
  }

  #tryDatagram(target: Target, tallies: readonly Tally[]): void {
    this.prober.ping(target, 'datagram', ({ roundTripMs }) => {
      for (const { roundTripsMs } of tallies) roundTripsMs.push(roundTripMs);
      if (tallies.every(({ roundTripsMs }) => roundTripsMs.length > 1)) return;
      this.prober.ping(target, 'datagram', (echo) => {
        for (const tally of tallies) tally.awakeRoundTripMs ??= echo.roundTripMs;
      });
    });
  }

  #tryStream(target: Target, tallies: readonly Tally[]): void {
    const answered = (): void => {
      for (const tally of tallies) tally.streamAnswered = true;
    };
    this.prober.ping(target, 'stream', answered, 'diagnostics');
  }

  #tryLarge(target: Target, tallies: readonly Tally[]): void {
    const answered = (): void => {
      for (const tally of tallies) tally.largeAnswered = true;
    };
    this.prober.ping(target, 'stream', answered, 'diagnostics', PADDING);
    for (const tally of tallies) tally.largeSentAtMs = this.context.runtime.nowMs;
  }

  #isOver({ startMs, tallies, rounds }: Check): boolean {
    const isClear = tallies.every(
      ({ roundTripsMs, awakeRoundTripMs, streamAnswered, largeAnswered }) =>
        roundTripsMs.length === CHECK_PINGS && awakeRoundTripMs !== undefined && streamAnswered && largeAnswered,
    );
    return isClear || (rounds >= CHECK_PINGS && this.context.runtime.nowMs - startMs >= STREAM_DEADLINE_MS);
  }

  #end(check: Check): void {
    this.#open.delete(check);
    check.report(check.tallies.map((tally) => this.#linkOf(tally, check.startMs)));
  }

  #linkOf(tally: Tally, startMs: number): Link {
    const { runtime, contacts } = this.context;
    const { target, roundTripsMs, awakeRoundTripMs, largeSentAtMs = runtime.nowMs } = tally;
    return {
      to: target.id,
      datagramAnswers: roundTripsMs.length,
      streamAnswered: tally.streamAnswered,
      losesLargePackets: !tally.largeAnswered && runtime.nowMs - largeSentAtMs > STREAM_DEADLINE_MS / 2,
      datagramHeard: (contacts.get(target.id)?.lastDatagramMs ?? -Infinity) >= startMs,
      roundTripMs: awakeRoundTripMs === undefined ? null : Math.min(awakeRoundTripMs, median(roundTripsMs) as number),
    };
  }
}
