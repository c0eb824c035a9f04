// A tick runs at most once, because it is committed as spent before its claimant is answered. It never runs beside the
// last one, because only the holder of the schedule's lease may claim it, and that holder runs one at a time. It is judged
// by the cluster's time, so no one node's clock can bring it forward or hold it back.

import { ForgeError } from '../core/errors.js';
import { answerWith, type Deferred, type Handlers, type Reply } from '../core/operations.js';
import { type CallOrigin, DONE, type Done, type Term } from '../core/term.js';
import { quote } from '../core/text.js';
import type { OpenLeases } from '../leases/open-leases.js';
import {
  MAX_LATENESS_MS,
  MAX_SCHEDULES,
  MAX_SKEW_MS,
  type SCHEDULE_OPERATIONS,
  type TickClaim,
  type TickVerdict,
} from './operations.js';
import { isSpent, type Schedule, ScheduleTable, spending } from './schedule-table.js';

/** Gives the wall clocks of up to three members, the earliest first. */
export type ReadClocks = (reply: Reply<readonly number[]>) => void;

interface Run extends Pick<TickClaim, 'name' | 'token' | 'runs'> {
  /** No other run may be closer than this. */
  readonly gapMs: number;
  /** Nothing if it is too early or too late. */
  timeAt(nowMs: number): number | undefined;
}

/** Decides which ticks and cooled-down runs may begin, for one term. */
export class ScheduleManager {
  readonly handlers: Handlers<typeof SCHEDULE_OPERATIONS, 'leader', CallOrigin> = {
    claimTick: ({ tickMs, untilMs, ...run }, { from }) =>
      this.#claim(from, {
        ...run,
        gapMs: 1,
        timeAt: (nowMs) => (tickMs <= nowMs && nowMs < untilMs ? tickMs : undefined),
      }),
    claimRun: ({ name, token, cooldownMs }, { from }) =>
      this.#claim(from, { name, token, runs: ONCE, gapMs: Math.max(1, cooldownMs), timeAt: (nowMs) => nowMs }),
    readLastRun: ({ name }) => ({ type: 'lastRun', atMs: this.#open.schedules.get(name)?.lastMs ?? 0 }),
    dropSchedule: ({ name }, { isRetry }) => (isRetry && !this.#open.schedules.has(name) ? DONE : this.#drop(name)),
  };
  /** With what is not committed yet. */
  readonly #open: ScheduleTable;

  constructor(
    private readonly term: Term<Schedule>,
    table: ScheduleTable,
    private readonly leases: OpenLeases,
    private readonly readClocks: ReadClocks,
  ) {
    this.#open = new ScheduleTable(table.schedules);
  }

  #claim(from: string, run: Run): Deferred<TickVerdict> {
    return (reply) =>
      this.readClocks((outcome) => {
        if ('failure' in outcome) return reply(outcome);
        answerWith(() => this.#decide(from, run, outcome.value), reply as Reply);
      });
  }

  #decide(from: string, run: Run, clocks: readonly number[]): TickVerdict | Deferred<TickVerdict> {
    const { name, token: lease, runs, gapMs } = run;
    const { grant, isRevoked } = this.leases.get(name) ?? {};
    if (grant?.token !== lease || grant.holder !== from || isRevoked)
      throw new ForgeError('LEASE_LOST', `The lease ${quote(name)} is no longer this holder’s. Acquire it again.`);
    const known = this.#open.schedules.get(name);
    const nowMs = clusterTime(clocks, known?.checkedMs ?? 0);
    const atMs = run.timeAt(nowMs);
    const spent = known?.spent ?? [];
    const spentMs = spent.findLast(([fromMs]) => fromMs <= nowMs)?.[1] ?? nowMs;
    const verdict = (token: number): TickVerdict => ({ type: 'tick', token, nowMs, spentMs });
    const commit = (schedule: Schedule): Deferred<TickVerdict> => this.#propose(schedule, verdict(schedule.token));
    const blank = {
      type: 'schedule',
      name,
      lastMs: 0,
      token: 0,
      lease: 0,
      runs: 0,
      checkedMs: 0,
      neededUntilMs: nowMs,
    } as const;

    if (!known) this.#makeRoom(nowMs);
    // What came before a schedule was known may have run under an earlier generation.
    if (!known && runs !== ONCE) return commit({ ...blank, spent: [[nowMs, nowMs]] });
    if (atMs === undefined) return verdict(0);
    // Its answer was lost. This one too must wait for a commit.
    if (known?.lease === lease && known.runs === runs && (runs === ONCE || known.lastMs === atMs)) return commit(known);
    if (isSpent(spent, atMs, gapMs)) return verdict(0);
    const neededUntilMs = atMs + Math.max(gapMs, MAX_LATENESS_MS);
    const checkedMs = clocks.length > 1 ? atMs : (known?.checkedMs ?? 0);
    const last = { lastMs: atMs, checkedMs, token: this.term.nextToken, lease, runs };
    return commit({ ...blank, ...last, spent: spending(spent, atMs), neededUntilMs });
  }

  #makeRoom(nowMs: number): void {
    if (this.#open.schedules.size < MAX_SCHEDULES) return;
    const idle = this.#open
      .snapshot()
      .find(({ name, neededUntilMs }) => neededUntilMs < nowMs && !this.leases.get(name));
    if (idle) return void this.#propose({ ...idle, spent: [] }, DONE)(() => undefined);
    const message = `${MAX_SCHEDULES} schedules and cooldowns are in use, which is the limit. Stop some, or drop them with "forge-cli lease drop".`;
    throw new ForgeError('LIMIT_EXCEEDED', message);
  }

  #drop(name: string): Deferred<Done> {
    const known = this.#open.schedules.get(name);
    const holder = this.leases.get(name)?.grant.holder;
    if (!known) throw new ForgeError('NOT_FOUND', `No schedule or cooldown is named ${quote(name)}. Check the name.`);
    if (holder)
      throw new ForgeError('STILL_IN_USE', `${quote(name)} still runs on ${quote(holder)}. Stop it everywhere first.`);
    return this.#propose({ ...known, spent: [] }, DONE);
  }

  #propose<Value>(schedule: Schedule, value: Value): Deferred<Value> {
    return (reply) => {
      this.term.propose(schedule, () => reply({ value }));
      this.#open.apply(schedule);
    };
  }
}

/** In place of a count of runs: a cooldown's lease has only one. */
const ONCE = Number.MAX_SAFE_INTEGER;

/** The middle one of three. Of two, the earlier, so that no tick is early, unless the log shows that it is behind. */
function clusterTime(clocks: readonly number[], checkedMs: number): number {
  const [first = 0, second = first] = clocks;
  return clocks.length > 2 || first < checkedMs - MAX_SKEW_MS ? second : first;
}
