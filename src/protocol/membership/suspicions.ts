import { datagramTo } from '../network.js';
import type { Timer } from '../timers.js';
import type { Context } from './context.js';
import type { Graveyard } from './graveyard.js';
import type { Rumour } from './messages.js';
import { buried, isLive, type MemberRecord, suspected } from './record.js';
import type { Relay } from './relay.js';
import { majorityOf, sentence } from './status.js';
import { Summonses } from './summonses.js';

const HEARING_MS = 2000;
const VERDICT_JITTER_MS = 25;
/** How far into the suspect timeout a node checks that it has not merely missed the refutation. */
const LAST_CALL = 0.75;

interface Suspicion {
  readonly sinceMs: number;
  /** Another node's verdict, waiting for its hearing here. */
  heldVerdict?: Rumour;
  summons: 'unsent' | 'sent' | 'unanswered';
  verdictTimer?: Timer;
  lastCallTimer?: Timer;
}

/** Takes each suspect to DEAD when its time is up, and gives it a hearing before another node's verdict counts. */
export class Suspicions {
  readonly #context: Context;
  readonly #relay: Relay;
  readonly #graveyard: Graveyard;
  readonly #open = new Map<string, Suspicion>();
  readonly #summonses: Summonses;

  constructor(context: Context, relay: Relay, graveyard: Graveyard) {
    this.#context = context;
    this.#relay = relay;
    this.#graveyard = graveyard;
    this.#summonses = new Summonses(context, relay);
  }

  /** More than one member stands reported. Hearsay does not count: a healing partition brings a great deal. */
  get isMassFailure(): boolean {
    let reported = 0;
    for (const id of this.#open.keys()) if (this.#context.table.get(id)?.reports.length && ++reported > 1) return true;
    return false;
  }

  majorityAgainst(record: MemberRecord): number {
    const { table, settings } = this.#context;
    return majorityOf(Math.min(settings.detector.watchers, table.liveCount - Number(isLive(record))));
  }

  /** Adds this node's first-hand report. The other watchers hear of a refusal directly, since a majority is a verdict. */
  report(record: MemberRecord, refused: boolean): void {
    const { runtime, table } = this.#context;
    const reported = suspected(record, [{ by: runtime.self.id, refused }]);
    if (!this.#relay.spread(reported) || !refused) return;
    for (const { id, addr } of table.watchersOf(record.id)) {
      if (id !== runtime.self.id) this.#relay.tell(datagramTo(addr), id, reported);
    }
  }

  recordChanged(id: string, before: MemberRecord | undefined, after: MemberRecord | undefined): void {
    if (after?.status !== 'SUSPECT') this.#close(id);
    else if (before?.status !== 'SUSPECT' || before.incarnation !== after.incarnation) this.#begin(id);
    else this.#review(id);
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
    for (const [id, { heldVerdict }] of [...this.#open]) this.#begin(id, heldVerdict);
  }

  #begin(id: string, heldVerdict?: Rumour): void {
    const { runtime, settings } = this.#context;
    const suspicion: Suspicion = { sinceMs: runtime.nowMs, heldVerdict, summons: 'unsent' };
    suspicion.lastCallTimer = runtime.after(LAST_CALL * settings.suspectTimeoutMs, () => this.#summon(id, suspicion));
    this.#close(id);
    this.#open.set(id, suspicion);
    this.#review(id);
  }

  #close(id: string): void {
    const suspicion = this.#open.get(id);
    if (!suspicion) return;
    suspicion.verdictTimer?.cancel();
    suspicion.lastCallTimer?.cancel();
    this.#summonses.withdraw(id);
    this.#open.delete(id);
  }

  /** Sets the timer for whichever comes first: this node's own verdict, or the end of a hearing. */
  #review(id: string): void {
    const { runtime, table, settings } = this.#context;
    const suspicion = this.#open.get(id) as Suspicion;
    const record = table.get(id) as MemberRecord;
    const { heldVerdict, sinceMs, summons } = suspicion;
    const majority = this.majorityAgainst(record);
    const { verdict, afterMs } = sentence(record.reports, majority, settings);
    const isCredible = record.reports.length >= majority || summons === 'unanswered';
    if (heldVerdict && !isCredible) this.#summon(id, suspicion);
    const isHeldFirst = heldVerdict && isCredible && HEARING_MS < afterMs;
    const waitMs = isHeldFirst ? HEARING_MS : afterMs;

    suspicion.verdictTimer?.cancel();
    suspicion.verdictTimer = runtime.timers.at(
      sinceMs + waitMs + (waitMs && runtime.random() * VERDICT_JITTER_MS),
      () => {
        if (!isHeldFirst) this.#relay.spread(buried(record, verdict));
        if (heldVerdict && this.#relay.spread(heldVerdict.record)) this.#graveyard.backdate(heldVerdict);
      },
    );
  }

  #summon(id: string, suspicion: Suspicion): void {
    if (suspicion.summons !== 'unsent') return;
    suspicion.summons = 'sent';
    this.#summonses.issue(id, () => {
      suspicion.summons = 'unanswered';
      this.#review(id);
    });
  }
}
