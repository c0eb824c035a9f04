import type { Tags } from '../../core/limits.js';
import { canonicalTags, type MemberRecord, type Report, type Status } from './record.js';
import type { MembershipSettings } from './settings.js';

export type Reason = 'joined' | 'refuted' | 'updated' | 'silent' | 'refused' | 'left';
/** Why a member is not ALIVE. */
export type Cause = Exclude<Reason, 'joined' | 'refuted' | 'updated'>;

/** A member was first seen, or changed its status, address, tags, readiness or cordon. */
export interface MemberChange {
  readonly event: 'member';
  readonly id: string;
  readonly addr: string;
  readonly status: Status;
  readonly previous: Status | null;
  readonly incarnation: number;
  readonly reason: Reason;
  readonly ready: boolean;
  readonly cordoned: boolean;
  /** It is down, and nobody need act: it left, or is cordoned. Unlike for `Member.planned`, a later cordon counts. */
  readonly planned: boolean;
  readonly tags: Tags;
  /** Only if nothing has just happened: it was so before this node joined, and this node has only now heard. */
  readonly discovered?: true;
}

export interface Reaped {
  readonly event: 'reaped';
  readonly id: string;
}

type Why = (after: MemberRecord, before: MemberRecord) => Reason;

const updated: Why = () => 'updated';
const returned: Why = (after, before) => (after.boot === before.boot ? 'refuted' : 'joined');
const reported = ({ reports }: MemberRecord): Cause =>
  reports.some((report) => report.refused) ? 'refused' : 'silent';
const judged = ({ verdict = 'silent' }: MemberRecord): Cause => (verdict === 'forgotten' ? 'silent' : verdict);
const stillDead: Why = (after, before) => (after.verdict === 'left' && before.verdict !== 'left' ? 'left' : 'updated');

/**
 * The state machine of a member, as `[from][to]`. Merge alone moves a record: to the right at the same
 * incarnation, and to the left only at a higher one, which only the member itself can issue.
 */
// biome-ignore format: a table
const TRANSITIONS: Record<Status, Record<Status, Why>> = {
  ALIVE:   { ALIVE: updated,  SUSPECT: reported, DEAD: judged },
  SUSPECT: { ALIVE: returned, SUSPECT: updated,  DEAD: judged },
  DEAD:    { ALIVE: returned, SUSPECT: reported, DEAD: stillDead },
};

export function causeOf(record: MemberRecord): Cause | null {
  if (record.status === 'ALIVE') return null;
  return record.status === 'DEAD' ? judged(record) : reported(record);
}

/** Of a member and its watchers together, and never one node's word alone. */
export function majorityOf(watchers: number): number {
  return Math.max(2, Math.floor((watchers + 1) / 2) + 1);
}

/** The verdict that a suspect's reports lead to, and how long after the suspicion began. */
export function suspicionTimeout(
  reports: readonly Report[],
  majority: number,
  { majorityGraceMs, suspectTimeoutMs }: MembershipSettings,
): { verdict: 'silent' | 'refused'; afterMs: number } {
  const refusals = reports.filter((report) => report.refused).length;
  if (refusals >= majority) return { verdict: 'refused', afterMs: 0 };
  const verdict = refusals > 0 && refusals === reports.length ? 'refused' : 'silent';
  return { verdict, afterMs: reports.length >= majority ? majorityGraceMs : suspectTimeoutMs };
}

/** Whether users can see a difference: a new report, or a new incarnation alone, is none. */
export function isVisibleChange(before: MemberRecord, after: MemberRecord): boolean {
  return (
    before.status !== after.status ||
    before.addr !== after.addr ||
    before.ready !== after.ready ||
    (before.verdict !== 'left' && after.verdict === 'left') ||
    canonicalTags(before.tags) !== canonicalTags(after.tags)
  );
}

/** It is down, but nobody expects it to be up. */
export function isExcused({ status, verdict }: MemberRecord, cordoned: boolean): boolean {
  return status !== 'ALIVE' && (cordoned || verdict === 'left');
}

export function describeChange(before: MemberRecord | undefined, after: MemberRecord, cordoned: boolean): MemberChange {
  const { id, addr, status, incarnation, ready, tags } = after;
  const reason = before ? TRANSITIONS[before.status][status](after, before) : (causeOf(after) ?? 'joined');
  const planned = isExcused(after, cordoned);
  const previous = before?.status ?? null;
  return { event: 'member', id, addr, status, previous, incarnation, reason, ready, cordoned, planned, tags };
}
