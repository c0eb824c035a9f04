import { MAX_MEMBERS } from '../../core/limits.js';
import type { Context } from './context.js';
import type { Rumour } from './messages.js';
import type { MemberRecord } from './record.js';

const SWEEP_INTERVAL_MS = 2000;

/** Knows how long each DEAD member has been so, and reaps it when its time is up, unless it is cordoned. */
export class Reaper {
  readonly #diedAtMs = new Map<string, number>();

  constructor(private readonly context: Context) {
    context.runtime.every(Math.min(SWEEP_INTERVAL_MS, context.settings.reapAfterMs / 4), () => this.#sweep());
  }

  recordChanged(id: string, before: MemberRecord | undefined, after: MemberRecord | undefined): void {
    if (after?.status !== 'DEAD') this.#diedAtMs.delete(id);
    else if (before?.status !== 'DEAD' || before.incarnation !== after.incarnation) this.beginWait(id);
  }

  beginWait(id: string): void {
    this.#diedAtMs.set(id, this.context.runtime.nowMs);
  }

  /** Takes over the age that came with a verdict. */
  backdate({ record, deadForMs }: Rumour): void {
    const { runtime, onsets } = this.context;
    const diedAtMs = this.#diedAtMs.get(record.id);
    if (diedAtMs === undefined) return;
    this.#diedAtMs.set(record.id, Math.min(diedAtMs, runtime.nowMs - deadForMs));
    onsets.backdate(record.id, runtime.nowMs - deadForMs);
  }

  rumourOf(record: MemberRecord): Rumour {
    const { nowMs } = this.context.runtime;
    const deadForMs = record.status === 'DEAD' ? Math.floor(nowMs - (this.#diedAtMs.get(record.id) ?? nowMs)) : 0;
    return { record, deadForMs };
  }

  /** Tombstones too. */
  records(): MemberRecord[] {
    return [...this.#diedAtMs.keys()].flatMap((id) => this.context.table.get(id) ?? []);
  }

  /** Whether one more member fits. A full table reaps early rather than turn a live member away. */
  makeRoom(): boolean {
    const { table } = this.context;
    for (const id of this.#diedAtMs.keys()) {
      if (table.size < MAX_MEMBERS) break;
      this.#reap(id);
    }
    return table.size < MAX_MEMBERS;
  }

  #sweep(): void {
    const { runtime, settings } = this.context;
    for (const [id, diedAtMs] of this.#diedAtMs) if (runtime.nowMs - diedAtMs >= settings.reapAfterMs) this.#reap(id);
  }

  #reap(id: string): void {
    const { runtime, table } = this.context;
    if (table.isCordoned(id) || id === runtime.self.id) return;
    this.#diedAtMs.delete(id);
    table.remove(id);
  }
}
