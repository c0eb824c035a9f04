import { isDeepStrictEqual } from 'node:util';
import { isDownUnplanned } from '../../protocol/diagnostics/history.js';
import type { MemberChange } from '../../protocol/membership/view/status.js';
import type { NodeEvent } from '../events.js';
import type { Handover } from './handovers.js';

/** Of each kind apart, so that leases never push out jobs, nor either of them members. */
const MAX_ENTRIES = { node: 200, job: 100, lease: 50 };
/** Like changes this close together are one entry, so that a thousand joins do not push out all the rest. */
const BURST_MS = 1000;
const MAX_NAMED = 20;
const FIELDS = ['status', 'cordoned', 'ready', 'addr', 'tags'] as const;

/** A `lease` event tells only of this process's own leases, and there may be thousands a second. */
type Shown = Exclude<NodeEvent, { event: 'lease' }> | Handover;

export interface TimelineEntry {
  /** Names it for as long as this node runs. */
  readonly serial: number;
  readonly atMs: number;
  /** A member's `planned` is as in `Member`: a later cordon does not count. */
  readonly event: Shown;
  /** The fields in which a member differs from its last event. */
  readonly changed: readonly string[];
  /** The first members, jobs or leases that this happened to, and how many there were. */
  readonly ids: string[];
  count: number;
}

/** A node's recent events, for a dashboard that is opened after the fact. */
export class Timeline {
  readonly #lists: Record<keyof typeof MAX_ENTRIES, TimelineEntry[]> = { node: [], job: [], lease: [] };
  readonly #latest = new Map<string, MemberChange>();
  #serial = 0;

  /** The oldest first. */
  get entries(): TimelineEntry[] {
    return Object.values(this.#lists).flat().sort(byTime);
  }

  record(event: NodeEvent | Handover, atMs: number): void {
    if (event.event === 'lease') return;
    if (event.event === 'reaped') this.#latest.delete(event.id);
    if (event.event !== 'member') return void this.#add(event, atMs, []);

    const before = this.#latest.get(event.id);
    const wasDownUnplanned = before && before.status !== 'ALIVE' && !before.planned;
    const after = { ...event, planned: event.planned && !isDownUnplanned(event, wasDownUnplanned) };
    const changed = before ? FIELDS.filter((field) => !isDeepStrictEqual(before[field], after[field])) : [];
    this.#latest.set(event.id, after);
    // A membership actor that has restarted tells of every member again.
    if (before && event.previous === null && changed.length === 0) return;
    this.#add({ ...after, previous: before?.status ?? event.previous }, atMs, changed);
  }

  #add(event: Shown, atMs: number, changed: readonly string[]): void {
    const list = event.event !== 'handover' ? 'node' : event.kind === 'lease' ? 'lease' : 'job';
    const entries = this.#lists[list];
    const ids = 'id' in event ? [event.id] : [];
    const kind = kindOf(event);
    // A member's changes must stay in order. Handovers are learnt late, and in any order.
    const candidates = list === 'node' && !('discovered' in event) ? entries.slice(-1) : entries;
    const burst = candidates.findLast(
      (entry) => Math.abs(atMs - entry.atMs) < BURST_MS && kindOf(entry.event) === kind,
    );
    if (burst && kind !== undefined) {
      if (burst.count++ < MAX_NAMED) burst.ids.push(...ids);
      return;
    }
    entries.push({ serial: ++this.#serial, atMs, event, changed, ids, count: ids.length });
    if (list !== 'node') entries.sort(byTime);
    if (entries.length > MAX_ENTRIES[list]) entries.shift();
  }
}

const byTime = (a: TimelineEntry, b: TimelineEntry): number => a.atMs - b.atMs || a.serial - b.serial;

/** Only comings and goings are merged: other changes each have their own details to show. */
function kindOf(event: Shown): string | undefined {
  if (event.event === 'reaped') return event.event;
  if (event.event === 'handover') return JSON.stringify([event.kind, event.from, event.to, event.reason]);
  if (event.event !== 'member' || event.status === event.previous) return undefined;
  return [event.previous, event.status, event.reason, event.planned, event.discovered].join();
}
