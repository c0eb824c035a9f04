export const ENDINGS = ['released', 'expired', 'crashed', 'revoked'] as const;

/** A lease that has ended. The times are Unix times in ms, by the leader's clock. */
export interface PastHolder {
  readonly holder: string;
  readonly token: number;
  readonly sinceMs: number;
  readonly untilMs: number;
  readonly reason: (typeof ENDINGS)[number];
}

/** Only in snapshots. The latest holder comes first. */
export interface Past {
  readonly type: 'past';
  readonly name: string;
  readonly isJob: boolean;
  readonly holders: readonly PastHolder[];
}

const HOLDERS_PER_NAME = 5;
const MAX_JOBS = 500;
const MAX_LOCKS = 100;

/** The last holders of the names that changed hands last. Jobs are kept apart, so that short locks never push them out. */
export class LeaseHistory {
  readonly #jobs = new Map<string, Past>();
  readonly #locks = new Map<string, Past>();

  of(name: string): readonly PastHolder[] {
    return (this.#jobs.get(name) ?? this.#locks.get(name))?.holders ?? [];
  }

  add(name: string, isJob: boolean, last: PastHolder): void {
    this.put({ type: 'past', name, isJob, holders: [last, ...this.of(name).slice(0, HOLDERS_PER_NAME - 1)] });
  }

  put(past: Past): void {
    const [names, limit] = past.isJob ? [this.#jobs, MAX_JOBS] : [this.#locks, MAX_LOCKS];
    this.#jobs.delete(past.name);
    this.#locks.delete(past.name);
    if (names.set(past.name, past).size > limit) names.delete(names.keys().next().value as string);
  }

  snapshot(): Past[] {
    return [...this.#jobs.values(), ...this.#locks.values()];
  }
}
