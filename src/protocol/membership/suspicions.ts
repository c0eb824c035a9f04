import { datagramTo } from '../network.js';
import type { Timer } from '../timers.js';
import type { Context } from './context.js';
import type { Graveyard } from './graveyard.js';
import type { Rumour } from './messages.js';
import { buried, type MemberRecord, suspected } from './record.js';
import type { Relay } from './relay.js';
import { majorityOf, sentence } from './status.js';

const HEARING_MS = 2000;
/** By then the relay has brought most refutations, and most majorities. */
const FIRST_SUMMONS_MS = 750;
const SUMMONS_GAP_MS = 250;
const SUMMONSES_PER_HEARING = 4;
const MAX_SUMMONSES = 12;
const SUMMONS_TICK_MS = 100;
const SUMMONSES_PER_TICK = 16;
const VERDICT_JITTER_MS = 25;

interface Suspicion {
  sinceMs: number;
  summonses: number;
  summonAtMs: number;
  /** Another node's verdict, waiting for its hearing here. */
  heldVerdict?: Rumour;
  timer?: Timer;
}

/** Takes each suspect to DEAD when its time is up, and gives it a hearing before another node's verdict counts. */
export class Suspicions {
  readonly #context: Context;
  readonly #relay: Relay;
  readonly #graveyard: Graveyard;
  readonly #open = new Map<string, Suspicion>();
  #summonsTimer: Timer | undefined;

  constructor(context: Context, relay: Relay, graveyard: Graveyard) {
    this.#context = context;
    this.#relay = relay;
    this.#graveyard = graveyard;
  }

  get majority(): number {
    const { table, settings } = this.#context;
    return majorityOf(Math.min(settings.detector.watchers, table.liveCount - 1));
  }

  /** Adds this node's first-hand report. */
  report(record: MemberRecord, refused: boolean): void {
    this.#relay.spread(suspected(record, [{ by: this.#context.runtime.self.id, refused }]));
  }

  recordChanged(id: string, before: MemberRecord | undefined, after: MemberRecord | undefined): void {
    if (after?.status !== 'SUSPECT' || after.incarnation !== before?.incarnation) {
      this.#open.get(id)?.timer?.cancel();
      this.#open.delete(id);
    }
    if (after?.status !== 'SUSPECT') return;
    if (!this.#open.has(id)) this.#open.set(id, this.#begin());
    this.#review(id);
  }

  /**
   * When a partition heals, each side brings DEAD verdicts on the other's healthy members. So a verdict is first
   * merged as a bare suspicion, which the accused can refute. Merge ignores order, so the delay is always legal.
   */
  holdForHearing(verdict: Rumour): void {
    const { id, incarnation } = verdict.record;
    this.#relay.spread(suspected(verdict.record));
    const suspicion = this.#open.get(id);
    if (!suspicion || this.#context.table.get(id)?.incarnation !== incarnation) return;
    if (suspicion.heldVerdict?.record.verdict !== 'forgotten') suspicion.heldVerdict = verdict;
    this.#review(id);
  }

  /** After this node's own stall, a refutation may be waiting unread. */
  startAfresh(): void {
    for (const [id, suspicion] of this.#open) {
      Object.assign(suspicion, this.#begin());
      this.#review(id);
    }
  }

  #begin(): Suspicion {
    const { nowMs } = this.#context.runtime;
    return { sinceMs: nowMs, summonses: 0, summonAtMs: nowMs + FIRST_SUMMONS_MS };
  }

  /** Sets the timer for whichever comes first: this node's own verdict, or the end of a hearing. */
  #review(id: string): void {
    const { runtime, table, settings } = this.#context;
    const suspicion = this.#open.get(id) as Suspicion;
    const record = table.get(id) as MemberRecord;
    const { verdict, afterMs } = sentence(record.reports, this.majority, settings);
    const { heldVerdict, sinceMs, summonses } = suspicion;
    const isHeard = heldVerdict && (record.reports.length >= this.majority || summonses >= SUMMONSES_PER_HEARING);
    const isHeldFirst = isHeard && HEARING_MS < afterMs;
    const dueMs = sinceMs + (isHeldFirst ? HEARING_MS : afterMs);

    suspicion.timer?.cancel();
    suspicion.timer = runtime.timers.at(dueMs + (afterMs && runtime.random() * VERDICT_JITTER_MS), () => {
      if (!isHeldFirst) this.#relay.spread(buried(record, verdict));
      if (heldVerdict && this.#relay.spread(heldVerdict.record)) this.#graveyard.backdate(heldVerdict);
    });
    this.#summonsTimer ??= runtime.afterAbout(SUMMONS_TICK_MS, () => this.#summon());
  }

  /** Tells doubtful suspects the rumour directly, in case this node only missed the refutation. */
  #summon(): void {
    const { runtime, table } = this.#context;
    const doubtful = [...this.#open].filter(
      ([id, { summonses }]) =>
        summonses < MAX_SUMMONSES && (table.get(id) as MemberRecord).reports.length < this.majority,
    );
    const due = doubtful
      .filter(([, { summonAtMs }]) => summonAtMs <= runtime.nowMs)
      .sort(([, a], [, b]) => a.summonAtMs - b.summonAtMs);
    for (const [id, suspicion] of due.slice(0, SUMMONSES_PER_TICK)) {
      const record = table.get(id) as MemberRecord;
      this.#relay.tell(datagramTo(record.addr), id, record);
      const isUrgent = ++suspicion.summonses < SUMMONSES_PER_HEARING;
      suspicion.summonAtMs = runtime.nowMs + SUMMONS_GAP_MS * (isUrgent ? 1 : 3);
      this.#review(id);
    }
    this.#summonsTimer = doubtful.length > 0 ? runtime.afterAbout(SUMMONS_TICK_MS, () => this.#summon()) : undefined;
  }
}
