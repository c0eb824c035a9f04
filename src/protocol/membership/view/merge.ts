// SWIM's rule (Das, Gupta and Motivala, 2002, §4.2) as a join: of two records the greater in one total order wins, and
// equal ones unite their reports. A join is commutative, associative and idempotent, so views agree whatever the order,
// repeats and delays of what they hear. Only a member raises its own incarnation, so only it can undo a suspicion.

import * as v from 'valibot';
import { MAX_REPORTS } from '../../core/limits.js';
import { argument, tags } from '../../core/schemas.js';
import { byId, compareText } from '../../core/text.js';
import {
  type Cordon,
  canonicalTags,
  type MemberRecord,
  NO_REPORTS,
  NO_TAGS,
  type Report,
  STATUSES,
  VERDICTS,
} from './record.js';

/** A total order over everything in a record but its reports. Positive when `a` wins. */
export function compareRecords(a: MemberRecord, b: MemberRecord): number {
  return (
    a.incarnation - b.incarnation ||
    STATUSES.indexOf(a.status) - STATUSES.indexOf(b.status) ||
    verdictRank(a) - verdictRank(b) ||
    a.boot - b.boot ||
    compareText(a.addr, b.addr) ||
    Number(a.ready) - Number(b.ready) ||
    compareText(canonicalTags(a.tags), canonicalTags(b.tags))
  );
}

function verdictRank({ verdict }: MemberRecord): number {
  return verdict === undefined ? -1 : VERDICTS.indexOf(verdict);
}

/** The join of two records of one member. Returns `held` itself when `heard` adds nothing. */
export function mergeRecords(held: MemberRecord, heard: MemberRecord): MemberRecord {
  const order = compareRecords(held, heard);
  if (order !== 0) return order > 0 ? held : heard;
  if (heard.reports.length === 0) return held;
  const reports = uniteReports([...held.reports, ...heard.reports]);
  const isNew = (report: Report, i: number): boolean =>
    report.by !== held.reports[i]?.by || report.refused !== held.reports[i].refused;
  return reports.some(isNew) ? { ...held, reports } : held;
}

/** One report for each reporter. Cutting the sorted list, rather than the oldest, keeps this a join. */
export function uniteReports(reports: readonly Report[]): readonly Report[] {
  if (reports.length === 0) return NO_REPORTS;
  return reports
    .toSorted((a, b) => compareText(a.by, b.by) || Number(b.refused) - Number(a.refused))
    .filter((report, i, sorted) => report.by !== sorted[i - 1]?.by)
    .slice(0, MAX_REPORTS);
}

/** The higher version wins, and at equal versions a cordon beats its lifting. */
export function mergeCordons(held: Cordon, heard: Cordon): Cordon {
  const order =
    held.version - heard.version ||
    Number(held.cordoned) - Number(heard.cordoned) ||
    compareText(held.reason, heard.reason);
  return order >= 0 ? held : heard;
}

export type ViewEntry = Pick<MemberRecord, 'id' | 'addr' | 'incarnation' | 'status'> & Partial<MemberRecord>;

const view = v.array(
  v.object(
    {
      id: v.string(),
      addr: v.string(),
      incarnation: v.number(),
      status: v.picklist(STATUSES),
      boot: v.optional(v.number()),
      ready: v.optional(v.boolean()),
      tags: v.optional(tags),
      reports: v.optional(v.array(v.object({ by: v.string(), refused: v.boolean() }))),
      verdict: v.optional(v.picklist(VERDICTS)),
    },
    ({ path }) => (path ? 'is missing' : 'must be an object in { }'),
  ),
);

/**
 * Joins two views: commutative, associative and idempotent. The result is sorted by id,
 * and its entries have only the optional fields that differ from their defaults.
 *
 * @example
 * const n1 = { id: 'n1', addr: '10.0.0.1:7946', incarnation: 3 };
 * mergeViews([{ ...n1, status: 'ALIVE' }], [{ ...n1, status: 'SUSPECT' }]); // [{ ...n1, status: 'SUSPECT' }]
 */
export function mergeViews(a: readonly ViewEntry[], b: readonly ViewEntry[]): ViewEntry[] {
  const merged = new Map<string, MemberRecord>();
  const entries = [...argument('The first view', view, a), ...argument('The second view', view, b)];
  for (const heard of entries.map(withDefaults)) {
    merged.set(heard.id, mergeRecords(merged.get(heard.id) ?? heard, heard));
  }
  return [...merged.values()].sort(byId).map(withoutDefaults);
}

export function withDefaults(entry: ViewEntry): MemberRecord {
  const { id, addr, incarnation, status, boot = 0, ready = true, tags = NO_TAGS, reports = [], verdict } = entry;
  return { id, addr, incarnation, status, boot, ready, tags, reports: uniteReports(reports), verdict };
}

function withoutDefaults({ boot, ready, tags, reports, verdict, ...required }: MemberRecord): ViewEntry {
  return {
    ...required,
    ...(boot !== 0 && { boot }),
    ...(!ready && { ready }),
    ...(canonicalTags(tags) !== '' && { tags }),
    ...(reports.length > 0 && { reports }),
    ...(verdict && { verdict }),
  };
}
