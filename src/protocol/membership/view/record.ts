import type { Tags } from '../../core/limits.js';

/** From the mildest to the gravest. */
export const STATUSES = ['ALIVE', 'SUSPECT', 'DEAD'] as const;
export type Status = (typeof STATUSES)[number];

/** Why a member is DEAD, from the weakest claim to the strongest. */
export const VERDICTS = ['silent', 'refused', 'left', 'forgotten'] as const;
export type Verdict = (typeof VERDICTS)[number];

/** One node's first-hand word against a member. Passing a rumour on is no report. */
export interface Report {
  readonly by: string;
  /** Its port refused a connection. Otherwise it was only silent. */
  readonly refused: boolean;
}

/** What the cluster says of one member. Records are replaced, never changed. */
export interface MemberRecord {
  readonly id: string;
  readonly addr: string;
  /** Raised only by the member itself: to refute a rumour, or to change its address, tags or readiness. */
  readonly incarnation: number;
  readonly status: Status;
  readonly boot: number;
  readonly ready: boolean;
  readonly tags: Tags;
  /** Only while SUSPECT or DEAD. Sorted by reporter. */
  readonly reports: readonly Report[];
  /** Only when DEAD. */
  readonly verdict: Verdict | undefined;
}

/** A maintenance mark. It stands beside the record, so that refutations and restarts leave it alone. */
export interface Cordon {
  readonly id: string;
  readonly version: number;
  readonly cordoned: boolean;
  readonly reason: string;
}

export interface Peer {
  readonly id: string;
  readonly addr: string;
}

export const NO_TAGS: Tags = Object.freeze({});
export const NO_REPORTS: readonly Report[] = Object.freeze([]);

/** Not DEAD: still watched, and counted in the digest. */
export function isLive(record: MemberRecord | undefined): record is MemberRecord & { status: 'ALIVE' | 'SUSPECT' } {
  return record !== undefined && record.status !== 'DEAD';
}

/** Its port has refused a watcher, so its host is up and can be reached. */
export function hasCrashed({ verdict, reports }: MemberRecord): boolean {
  return verdict === 'refused' || reports.some(({ refused }) => refused);
}

export function suspected(record: MemberRecord, reports: readonly Report[] = NO_REPORTS): MemberRecord {
  return { ...record, status: 'SUSPECT', verdict: undefined, reports };
}

export function declaredDead(record: MemberRecord, verdict: Verdict): MemberRecord {
  return { ...record, status: 'DEAD', verdict };
}

/** The same text for the same tags, whatever their order. */
export function canonicalTags(tags: Tags): string {
  const keys = Object.keys(tags);
  return keys.length === 0 ? '' : JSON.stringify(keys.sort().map((key) => [key, tags[key]]));
}
