import type { MemberChange } from '../membership/view/status.js';

const CHANGES_KEPT = 12;
const FLAP_WINDOW_MS = 3_600_000;
const MAX_FLAPS = 360;

export type PastChange = Pick<MemberChange, 'status' | 'previous' | 'reason' | 'incarnation' | 'ready' | 'cordoned'> & {
  readonly agoMs: number;
};

export interface MemberHistory {
  /** The latest ones, oldest first. */
  readonly changes: readonly PastChange[];
  /** How often in the last hour it came back from SUSPECT or DEAD without having announced its absence. */
  readonly flapsLastHour: number;
}

interface Kept {
  changes: { readonly atMs: number; readonly change: MemberChange }[];
  flapsAtMs: number[];
}

/** Each member's recent changes, as this node has seen them since it started. */
export class History {
  readonly #members = new Map<string, Kept>();

  get ids(): string[] {
    return [...this.#members.keys()];
  }

  add(change: MemberChange, atMs: number): void {
    const { changes = [], flapsAtMs = [] } = this.#members.get(change.id) ?? {};
    const last = changes.at(-1)?.change;
    const isFlap = change.status === 'ALIVE' && last !== undefined && last.status !== 'ALIVE' && !last.planned;
    this.#members.set(change.id, {
      changes: [...changes.slice(1 - CHANGES_KEPT), { atMs, change }],
      flapsAtMs: isFlap ? [...flapsAtMs.slice(1 - MAX_FLAPS), atMs] : flapsAtMs,
    });
  }

  delete(id: string): void {
    this.#members.delete(id);
  }

  of(id: string, nowMs: number): MemberHistory {
    const { changes = [], flapsAtMs = [] } = this.#members.get(id) ?? {};
    return {
      changes: changes.map(({ atMs, change: { status, previous, reason, incarnation, ready, cordoned } }) => {
        return { agoMs: Math.round(nowMs - atMs), status, previous, reason, incarnation, ready, cordoned };
      }),
      flapsLastHour: flapsAtMs.filter((atMs) => nowMs - atMs < FLAP_WINDOW_MS).length,
    };
  }
}
