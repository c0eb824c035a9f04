import type { MemberRecord } from './record.js';
import type { Table } from './table.js';

interface Onset {
  /** Undefined if this node does not know. */
  sinceMs: number | undefined;
  /** It had this status before this node heard of it. */
  readonly isDiscovered: boolean;
  /** Whether its cordon came before it went down. Undefined if this node saw neither happen. */
  wasCordonedFirst: boolean | undefined;
}

/** When each member's status began, and whether a cordon came first. It is for people: nothing is decided by it. */
export class Onsets {
  readonly #onsets = new Map<string, Onset>();

  constructor(private readonly table: Table) {}

  /** `atMs` is undefined for a record that is only new to this node. */
  recordChanged(id: string, before: MemberRecord | undefined, after: MemberRecord | undefined, atMs?: number): void {
    if (!after) return void this.#onsets.delete(id);
    const isSameAbsence = before?.status !== 'ALIVE' && before?.incarnation === after.incarnation;
    if (before?.status === after.status && (isSameAbsence || after.status === 'ALIVE')) return;
    const isDiscovered = atMs === undefined;
    const wasCordonedFirst = isSameAbsence
      ? this.#onsets.get(id)?.wasCordonedFirst
      : isDiscovered
        ? undefined
        : this.table.isCordoned(id);
    this.#onsets.set(id, { sinceMs: atMs, isDiscovered, wasCordonedFirst });
  }

  /** For a cordon that has just been set, and not for one that is only new to this node. */
  cordoned(id: string): void {
    const onset = this.#onsets.get(id);
    if (onset) onset.wasCordonedFirst = false;
  }

  backdate(id: string, sinceMs: number): void {
    const onset = this.#onsets.get(id);
    if (onset) onset.sinceMs = Math.min(onset.sinceMs ?? Infinity, sinceMs);
  }

  isDiscovered(id: string): boolean {
    return this.#onsets.get(id)?.isDiscovered === true;
  }

  sinceMs(record: MemberRecord): number | undefined {
    const { sinceMs, isDiscovered } = this.#onsets.get(record.id) ?? {};
    // A verdict's age starts again when a cordon is lifted, so then it may not be that of the death.
    const mayBeReset = isDiscovered && this.table.cordon(record.id)?.cordoned === false;
    return mayBeReset || isPlaceholder(record) ? undefined : sinceMs;
  }

  /** Null if it was down and cordoned before this node heard of either, since gossip does not say which came first. */
  wasPlanned({ id, status, verdict }: MemberRecord): boolean | null {
    if (verdict === 'left') return true;
    if (status === 'ALIVE' || !this.table.isCordoned(id)) return false;
    return this.#onsets.get(id)?.wasCordonedFirst ?? null;
  }
}

/** Made up for a cordoned member that has not turned up since the whole cluster restarted. Real incarnations begin at 1. */
export function isPlaceholder(record: MemberRecord | undefined): boolean {
  return record?.incarnation === 0 && record.status === 'DEAD';
}
