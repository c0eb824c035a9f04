import type { Inbound } from '../core/network.js';
import type { Cases, Reply } from '../core/operations.js';
import { PendingRequests } from '../core/pending-requests.js';
import { sample } from '../core/random.js';
import { quote } from '../core/text.js';
import { MAX_SKEW_MS } from '../schedules/operations.js';
import { type QuorumContext, sendTo } from './io.js';
import type { ClockReply, ClockRequest } from './messages.js';

/** Two answers are enough, so two more may be slow or gone. */
const ASKED = 4;
const WANTED = 2;
/** How long one reading serves, carried forward on this node's monotonic clock. */
const FRESH_MS = 100;

interface Survey {
  /** How far each wall clock is ahead of this node's monotonic one. An answer's time on the way only makes it earlier. */
  readonly leadsMs: Map<string, number>;
  readonly wanted: number;
  readonly replies: Reply<readonly number[]>[];
}

/** Reads the wall clocks of other members beside this node's own, so that one that is wrong can be outvoted. */
export class WallClocks {
  readonly readers: Cases<ClockRequest | ClockReply, Inbound> = {
    clockRequest: ({ nonce }, { from, route }) =>
      this.context.runtime.send(route, from, { type: 'clockReply', nonce, wallClockMs: this.context.wallClockMs() }),
    clockReply: ({ nonce, wallClockMs }, { from }) => {
      const survey = this.#surveys.get(nonce);
      survey?.leadsMs.set(from, wallClockMs - this.context.runtime.nowMs);
      if (survey && survey.leadsMs.size >= survey.wanted && this.#surveys.take(nonce)) this.#end(survey);
    },
  };
  readonly #surveys: PendingRequests<Survey>;
  #underWay: Survey | undefined;
  #last = { leadsMs: [] as number[], atMs: -Infinity };

  constructor(private readonly context: QuorumContext) {
    this.#surveys = new PendingRequests(context.runtime);
  }

  /** The earliest comes first. */
  read(reply: Reply<readonly number[]>): void {
    const { runtime, view, settings } = this.context;
    if (runtime.nowMs - this.#last.atMs < FRESH_MS) return void reply({ value: this.#readings });
    if (this.#underWay) return void this.#underWay.replies.push(reply);
    const asked = sample(
      runtime.random,
      view.alive().filter((id) => id !== runtime.self.id),
      ASKED,
    );
    const survey: Survey = { leadsMs: new Map(), wanted: Math.min(WANTED, asked.length), replies: [reply] };
    if (asked.length === 0) return void this.#end(survey);
    const nonce = this.#surveys.open(survey, settings.electionTimeoutMs / 4, () => this.#end(survey));
    this.#underWay = survey;
    for (const id of asked) sendTo(this.context, id, { type: 'clockRequest', nonce });
  }

  get #readings(): number[] {
    return this.#last.leadsMs.map((leadMs) => Math.floor(this.context.runtime.nowMs + leadMs));
  }

  #warnOfSkew(leads: readonly [id: string, leadMs: number][]): void {
    const [[behind, leastMs], [ahead, mostMs]] = [leads[0], leads.at(-1)] as [[string, number], [string, number]];
    if (mostMs - leastMs <= 2 * MAX_SKEW_MS) return;
    const problem = `The wall clock of ${quote(ahead)} is ${Math.round((mostMs - leastMs) / 1000)} s ahead of that of ${quote(behind)}.`;
    this.context.runtime.warn(
      'CLOCK_SKEW',
      `${problem} Schedules can outvote only one wrong clock in three. Run NTP on both.`,
    );
  }

  #end({ leadsMs, wanted, replies }: Survey): void {
    const { nowMs, self } = this.context.runtime;
    const isUnchecked = wanted > 0 && leadsMs.size === 0;
    const all = [...leadsMs.set(self.id, this.context.wallClockMs() - nowMs)].sort(([, a], [, b]) => a - b);
    this.#warnOfSkew(all);
    this.#underWay = undefined;
    if (!isUnchecked) this.#last = { leadsMs: all.map(([, leadMs]) => leadMs), atMs: nowMs };
    const message = 'No other member has told the leader the time. Try again, or run "forge-cli doctor".';
    for (const reply of replies)
      reply(isUnchecked ? { failure: { code: 'NO_QUORUM', message } } : { value: this.#readings });
  }
}
