import type { MemberRecord, Report } from '../membership/view/record.js';

export interface DatedReport extends Report {
  /** The incarnation that was accused. If the member's is higher now, it has answered. */
  readonly incarnation: number;
  /** Since this node heard of it. */
  readonly agoMs: number;
}

/** The reports of each member's latest suspicion, kept after it is refuted. */
export class SuspicionHistory {
  readonly #suspicions = new Map<string, { incarnation: number; reports: (Report & { atMs: number })[] }>();

  recordChanged(id: string, after: MemberRecord | undefined, nowMs: number): void {
    if (!after) this.#suspicions.delete(id);
    if (!after?.reports.length) return;
    const earlier = this.#suspicions.get(id);
    const known = earlier?.incarnation === after.incarnation ? earlier.reports : [];
    const reports = after.reports.map(
      (report) =>
        known.find(({ by, refused }) => by === report.by && refused === report.refused) ?? { ...report, atMs: nowMs },
    );
    this.#suspicions.set(id, { incarnation: after.incarnation, reports });
  }

  reportsOn(id: string, nowMs: number): DatedReport[] {
    const { incarnation = 0, reports = [] } = this.#suspicions.get(id) ?? {};
    return reports
      .toSorted((a, b) => a.atMs - b.atMs)
      .map(({ by, refused, atMs }) => ({ by, refused, incarnation, agoMs: Math.round(nowMs - atMs) }));
  }
}
