import type { Context } from '../membership/context.js';
import { describeFigures } from '../membership/listing.js';
import type { Prober, Target } from '../membership/prober.js';
import type { Watches } from '../membership/watches.js';
import { STREAM_DEADLINE_MS } from '../network.js';
import { type Facts, type Link, MAX_TRIAL_MEMBERS, type Question, type Statement, TRIAL_PINGS } from './messages.js';

const PING_GAP_MS = 60;
export const STALL_MEMORY_MS = 300_000;
const STRANGER_MEMORY_MS = 30_000;
const MAX_STALLS = 32;
const MAX_LISTENERS = 32;

/** Answers questions about what this node is and sees. */
export class Witness {
  facts: Facts;
  readonly #context: Context;
  readonly #prober: Prober;
  readonly #watches: Watches;
  #stalls: { readonly atMs: number; readonly lateMs: number }[] = [];
  #stranger = { addr: '', atMs: Number.NEGATIVE_INFINITY };
  /** Whoever waits for the trial that is under way. One runs at a time, however many ask. */
  #awaitingTrial: ((links: Link[]) => void)[] = [];

  constructor(context: Context, prober: Prober, watches: Watches, facts: Facts) {
    this.#context = context;
    this.#prober = prober;
    this.#watches = watches;
    this.facts = facts;
  }

  stalled(lateMs: number): void {
    this.#stalls = [...this.#stalls.slice(1 - MAX_STALLS), { atMs: this.#context.runtime.nowMs, lateMs }];
  }

  refusedStranger(addr: string): void {
    this.#stranger = { addr, atMs: this.#context.runtime.nowMs };
  }

  answer(question: Question, state: (statement: Statement) => void): void {
    const { runtime, table, contacts } = this.#context;
    if (question.type === 'keys') {
      state({ type: 'keys', fingerprints: this.facts.fingerprints });
    } else if (question.type === 'testimony') {
      const { id, ...figures } = describeFigures(this.#context, this.#watches, question.about, runtime.nowMs);
      const heardAtMs = contacts.get(id)?.lastHeardMs;
      const lastHeardMs = heardAtMs === undefined ? null : Math.round(runtime.nowMs - heardAtMs);
      state({ type: 'testimony', status: table.visible(id)?.status ?? 'unknown', lastHeardMs, ...figures });
    } else if (this.#awaitingTrial.length < MAX_LISTENERS) {
      if (this.#awaitingTrial.push((links) => state(this.#checkup(links))) === 1) this.#tryLinks(question.targets);
    }
  }

  #checkup(links: Link[]): Statement {
    const { nowMs } = this.#context.runtime;
    const stallsMs = this.#stalls
      .filter(({ atMs }) => nowMs - atMs < STALL_MEMORY_MS)
      .map(({ lateMs }) => Math.round(lateMs));
    const strangerAddr = nowMs - this.#stranger.atMs < STRANGER_MEMORY_MS ? this.#stranger.addr : '';
    return { type: 'checkup', ...this.facts, links, stallsMs, strangerAddr };
  }

  #tryLinks(targets: readonly Target[]): void {
    const { runtime, contacts } = this.#context;
    const startMs = runtime.nowMs;
    const others = targets.filter(({ id }) => id !== runtime.self.id).slice(0, MAX_TRIAL_MEMBERS);
    const trials = others.map((target) => ({ target, roundTripsMs: [] as number[], streamAnswered: false }));

    const round = (count: number): void => {
      for (const trial of count < TRIAL_PINGS ? trials : []) {
        this.#prober.ping(trial.target, 'datagram', ({ roundTripMs }) => trial.roundTripsMs.push(roundTripMs));
        if (count % (TRIAL_PINGS / 2) === 0)
          this.#prober.ping(trial.target, 'stream', () => Object.assign(trial, { streamAnswered: true }), true);
      }
      const isClear = trials.every(
        ({ roundTripsMs, streamAnswered }) => streamAnswered && roundTripsMs.length === TRIAL_PINGS,
      );
      if (!isClear && (count < TRIAL_PINGS || runtime.nowMs - startMs < STREAM_DEADLINE_MS)) {
        runtime.afterAbout(PING_GAP_MS, () => round(count + 1));
        return;
      }
      const links = trials.map(({ target: { id }, roundTripsMs, streamAnswered }) => ({
        to: id,
        datagramAnswers: roundTripsMs.length,
        streamAnswered,
        datagramHeard: (contacts.get(id)?.lastDatagramMs ?? Number.NEGATIVE_INFINITY) >= startMs,
        roundTripMs: roundTripsMs.sort((a, b) => a - b)[roundTripsMs.length >> 1] ?? null,
      }));
      for (const state of this.#awaitingTrial.splice(0)) state(links);
    };
    round(0);
  }
}
