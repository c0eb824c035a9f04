export type FindingCode =
  | 'ADDRESS_SHARED'
  | 'ADVERTISE_UNREACHABLE'
  | 'CUT_OFF'
  | 'ID_CASE_DIFFERS'
  | 'KEYS_DIFFER'
  | 'LINK_CUT'
  | 'MEMBER_DOWN'
  | 'MTU_TOO_SMALL'
  | 'NOT_JOINED'
  | 'ONE_WAY_LINK'
  | 'PACKET_LOSS'
  | 'QUORUM'
  | 'SETTINGS_DIFFER'
  | 'STALLS'
  | 'TCP_BLOCKED'
  | 'TIMING_TOO_TIGHT'
  | 'UDP_BLOCKED';

export interface Finding {
  readonly code: FindingCode;
  /** The ids that it is about. */
  readonly members: readonly string[];
  readonly problem: string;
  readonly mend: string;
}

/** What `doctor` found. */
export interface Diagnosis {
  /** The members whose links and settings were tried. In a large cluster, each run tries others. */
  readonly checked: readonly string[];
  readonly members: number;
  readonly findings: readonly Finding[];
}

/** The keys that have each value, the most common value first. */
export function groupBy<Value>(entries: Iterable<readonly [key: string, value: Value]>): [Value, string[]][] {
  const groups = new Map<Value, string[]>();
  for (const [key, value] of entries) {
    if (!groups.has(value)) groups.set(value, []);
    groups.get(value)?.push(key);
  }
  return [...groups].sort(([, a], [, b]) => b.length - a.length);
}

/** A node that is cut off sees everyone else as down, and its advice on the quorum would do harm. */
export function withQuorumFindings(
  diagnosis: Diagnosis,
  id: string,
  { quorate, missing, problems }: { quorate: boolean; missing: readonly string[]; problems: readonly string[] },
): Diagnosis {
  if (diagnosis.findings.some(({ code }) => code === 'CUT_OFF' || code === 'NOT_JOINED')) return diagnosis;
  const unexplained =
    'This node hears no leader. Run doctor again in a moment, and look at its links to the voters, or to the store.';
  const added = (problems.length > 0 || quorate ? problems : [unexplained]).map((text): Finding => {
    // Each is a sentence that names the problem, then its remedy.
    const [problem = text, ...mend] = text.split(/(?<=\.) /);
    return { code: 'QUORUM', members: [id], problem, mend: mend.join(' ') };
  });
  return { ...diagnosis, members: diagnosis.members + missing.length, findings: [...diagnosis.findings, ...added] };
}
