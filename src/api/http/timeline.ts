import { isDeepStrictEqual } from 'node:util';
import type { MemberChange } from '../../protocol/membership/view/status.js';
import type { NodeEvent } from '../events.js';

const MAX_ENTRIES = 200;
/** Like changes this close together are one entry, so that a thousand joins do not push out all the rest. */
const BURST_MS = 1000;
const MAX_NAMED = 20;
const FIELDS = ['status', 'cordoned', 'ready', 'addr', 'tags'] as const;

/** Leases may change hands thousands of times a second, and would push out all the rest. */
type Shown = Exclude<NodeEvent, { event: 'lease' }>;

export interface TimelineEntry {
  readonly atMs: number;
  readonly event: Shown;
  /** The fields in which a member differs from its last event. */
  readonly changed: readonly string[];
  /** The first members that this happened to, and how many there were. */
  readonly ids: string[];
  count: number;
}

/** A node's recent events, for a dashboard that is opened after the fact. */
export class Timeline {
  readonly entries: TimelineEntry[] = [];
  readonly #latest = new Map<string, MemberChange>();

  /** It is down, and that was announced. */
  isPlanned(id: string): boolean {
    return this.#latest.get(id)?.planned ?? false;
  }

  record(event: NodeEvent, atMs: number): void {
    if (event.event === 'lease') return;
    const changed = event.event === 'member' ? this.#changesIn(event) : [];
    if (event.event === 'member') this.#latest.set(event.id, event);
    if (event.event === 'reaped') this.#latest.delete(event.id);

    const ids = event.event === 'member' || event.event === 'reaped' ? [event.id] : [];
    const entry = { atMs, event, changed, ids, count: ids.length };
    const burst = this.entries.at(-1);
    if (burst && continues(burst, entry)) {
      if (burst.count++ < MAX_NAMED) burst.ids.push(...ids);
    } else if (this.entries.push(entry) > MAX_ENTRIES) {
      this.entries.shift();
    }
  }

  #changesIn(after: MemberChange): string[] {
    const before = this.#latest.get(after.id);
    return before ? FIELDS.filter((field) => !isDeepStrictEqual(before[field], after[field])) : [];
  }
}

function continues(burst: TimelineEntry, next: TimelineEntry): boolean {
  const kind = kindOf(next);
  return kind !== undefined && kind === kindOf(burst) && next.atMs - burst.atMs < BURST_MS;
}

/** Only comings and goings are merged: other changes each have their own details to show. */
function kindOf({ event }: TimelineEntry): string | undefined {
  if (event.event === 'reaped') return event.event;
  if (event.event !== 'member' || event.status === event.previous) return undefined;
  return [event.previous, event.status, event.reason, event.planned].join();
}
