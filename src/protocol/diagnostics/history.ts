import type { MemberChange } from '../membership/view/status.js';

const CHANGES_KEPT = 12;
const FLAP_WINDOW_MS = 3_600_000;
const MAX_FLAPS = 360;

export type PastChange = Pick<
  MemberChange,
  'status' | 'previous' | 'reason' | 'incarnation' | 'ready' | 'cordoned' | 'discovered'
> & {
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
  isDownUnplanned: boolean;
}

/** Whether a member is down unannounced after this change, given whether it was before. A later cordon announces nothing. */
export function isDownUnplanned({ status, reason, planned, discovered }: MemberChange, wasSo = false): boolean {
  return status !== 'ALIVE' && reason !== 'left' && ((wasSo && !discovered) || !planned);
}

/** Each member's recent changes, as this node has seen them since it started. */
export class History {
  readonly #members = new Map<string, Kept>();

  get ids(): string[] {
    return [...this.#members.keys()];
  }

  add(change: MemberChange, atMs: number): void {
    const { changes = [], flapsAtMs = [], isDownUnplanned: wasSo } = this.#members.get(change.id) ?? {};
    const isFlap = change.status === 'ALIVE' && wasSo;
    this.#members.set(change.id, {
      changes: [...changes.slice(1 - CHANGES_KEPT), { atMs, change }],
      flapsAtMs: isFlap ? [...flapsAtMs.slice(1 - MAX_FLAPS), atMs] : flapsAtMs,
      isDownUnplanned: isDownUnplanned(change, wasSo),
    });
  }

  delete(id: string): void {
    this.#members.delete(id);
  }

  of(id: string, nowMs: number): MemberHistory {
    const { changes = [], flapsAtMs = [] } = this.#members.get(id) ?? {};
    return {
      changes: changes.map(
        ({ atMs, change: { status, previous, reason, incarnation, ready, cordoned, discovered } }) => {
          const agoMs = Math.round(nowMs - atMs);
          return { agoMs, status, previous, reason, incarnation, ready, cordoned, ...(discovered && { discovered }) };
        },
      ),
      flapsLastHour: flapsAtMs.filter((atMs) => nowMs - atMs < FLAP_WINDOW_MS).length,
    };
  }
}
