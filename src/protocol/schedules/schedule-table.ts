/** From one time to another, both included. */
export type Span = readonly [fromMs: number, toMs: number];

/** What is remembered of a schedule or a cooldown. */
export interface Schedule {
  readonly type: 'schedule';
  readonly name: string;
  /**
   * Every run so far lies in one of these. The last tick alone would not do: a node that ran by itself, with its clock a
   * year ahead, would then block the schedule for a year. With none, the schedule is dropped.
   */
  readonly spent: readonly Span[];
  /** The last run: its time, its token, and the lease and count that it was claimed with. All zero before the first. */
  readonly lastMs: number;
  readonly token: number;
  readonly lease: number;
  readonly runs: number;
  /** The last run that more than one member's clock allowed. The true time is past it. */
  readonly checkedMs: number;
  /** From then on it holds nothing back, and may make room for another. */
  readonly neededUntilMs: number;
}

export const SCHEDULE_COMMANDS: Record<Schedule['type'], number> = { schedule: 0 };

const MAX_SPANS = 4;

export class ScheduleTable {
  readonly schedules: Map<string, Schedule>;

  constructor(schedules: Iterable<[string, Schedule]> = []) {
    this.schedules = new Map(schedules);
  }

  apply(command: Schedule): void {
    if (command.spent.length > 0) this.schedules.set(command.name, command);
    else this.schedules.delete(command.name);
  }

  snapshot(): Schedule[] {
    return [...this.schedules.values()];
  }
}

export function isSpent(spent: readonly Span[], atMs: number, withinMs: number): boolean {
  return spent.some(([fromMs, toMs]) => atMs > fromMs - withinMs && atMs < toMs + withinMs);
}

/** Adds a time that is in none of them. Past the limit, the two that are closest become one. */
export function spending(spent: readonly Span[], atMs: number): Span[] {
  const spans = [...spent, [atMs, atMs] as const].sort(([a], [b]) => a - b);
  if (spans.length <= MAX_SPANS) return spans;
  const pairs = spans.slice(1).map((later, at) => ({ at, earlier: spans[at] as Span, later }));
  const gapOf = ({ earlier, later }: (typeof pairs)[number]): number => later[0] - earlier[1];
  const { at, earlier, later } = pairs.reduce((best, pair) => (gapOf(pair) < gapOf(best) ? pair : best));
  return spans.toSpliced(at, 2, [earlier[0], later[1]]);
}
