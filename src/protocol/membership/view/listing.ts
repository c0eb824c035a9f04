import type { Tags } from '../../core/limits.js';
import { byId } from '../../core/text.js';
import type { Context } from './context.js';
import type { MemberRecord, Status } from './record.js';
import { causeOf } from './status.js';

/** A member as users see it. */
export interface Member {
  readonly id: string;
  readonly addr: string;
  readonly status: Status;
  /** Null while it is ALIVE. Otherwise it went silent, crashed so that its port refuses connections, or said goodbye. */
  readonly cause: 'silent' | 'refused' | 'left' | null;
  /** It left, or went down under its cordon. Null if it was both down and cordoned before this node started. */
  readonly planned: boolean | null;
  /** How long it has had this status. Null if that began before this node started, at a time that it cannot know. */
  readonly statusForMs: number | null;
  readonly incarnation: number;
  /** How long ago this node last heard it directly. */
  readonly lastHeardMs: number | null;
  readonly phi: number | null;
  readonly cordoned: boolean;
  /** Present when it was cordoned with one. */
  readonly cordonReason?: string;
  readonly ready: boolean;
  readonly tags: Tags;
}

/** What this node's detector holds on one peer. */
export interface DetectorFigures {
  readonly id: string;
  /** This node is one of its watchers. Otherwise the gaps are those of chance gossip, and start nothing. */
  readonly watched: boolean;
  readonly samples: number;
  readonly meanMs: number | null;
  readonly stdDevMs: number | null;
  readonly phi: number | null;
  readonly peakPhi: number | null;
  readonly roundTripMs: number | null;
}

export function listMembers(context: Context, nowMs: number): Member[] {
  const visible = context.table.visibleRecords();
  return visible.sort(byId).map((record) => describeMember(context, record, nowMs));
}

export function describeMember({ table, contacts, onsets }: Context, record: MemberRecord, nowMs: number): Member {
  const { id, addr, status, incarnation, ready, tags } = record;
  const contact = contacts.get(id);
  const cordonReason = table.cordon(id)?.reason;
  const sinceMs = onsets.sinceMs(record);
  return {
    id,
    addr,
    status,
    cause: causeOf(record),
    planned: onsets.wasPlanned(record),
    statusForMs: sinceMs === undefined ? null : Math.round(nowMs - sinceMs),
    incarnation,
    lastHeardMs: contact?.lastHeardMs === undefined ? null : Math.round(nowMs - contact.lastHeardMs),
    phi: rounded(contact?.arrivals?.phi(nowMs)),
    cordoned: table.isCordoned(id),
    ...(cordonReason && { cordonReason }),
    ready,
    tags,
  };
}

export function describeFigures({ runtime, contacts }: Context, id: string, watched: boolean): DetectorFigures {
  const contact = contacts.get(id);
  const fit = contact?.arrivals?.fit;
  const phi = contact?.arrivals?.phi(runtime.nowMs);
  return {
    id,
    watched,
    samples: contact?.arrivals?.samples ?? 0,
    meanMs: rounded(fit?.meanMs),
    stdDevMs: rounded(fit?.stdDevMs),
    phi: rounded(phi),
    // The peak is noted only at each tick, so a rising phi is ahead of it.
    peakPhi: rounded(fit && Math.max(contact.peakPhi, phi ?? 0)),
    roundTripMs: rounded(contact?.roundTripMs),
  };
}

function rounded(value: number | null | undefined): number | null {
  return typeof value === 'number' ? Math.round(value * 1000) / 1000 : null;
}
