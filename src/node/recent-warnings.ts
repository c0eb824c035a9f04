import type { RecentWarning } from '../api/operations.js';
import type { Warning, WarningCode } from '../protocol/core/warnings.js';

const KEPT_MS = 300_000;

/** The latest warning of each code, for someone who has not been reading the log. */
export class RecentWarnings {
  readonly #latest = new Map<WarningCode, { readonly message: string; readonly atMs: number }>();

  add({ code, message }: Warning, atMs: number): void {
    this.#latest.set(code, { message, atMs });
  }

  /** The newest first. */
  list(nowMs: number): RecentWarning[] {
    const all = Array.from(this.#latest, ([code, { message, atMs }]) => ({
      code,
      message,
      agoMs: Math.round(nowMs - atMs),
    }));
    return all.filter(({ agoMs }) => agoMs <= KEPT_MS).sort((a, b) => a.agoMs - b.agoMs);
  }
}
