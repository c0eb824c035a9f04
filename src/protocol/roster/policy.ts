import { ForgeError } from '../core/errors.js';
import { MAX_MEMBERS } from '../core/limits.js';
import { listed, quote, shellWord } from '../core/text.js';
import type { ViewReplica } from '../membership/view/feed.js';

/** After a mass outage its members come back one by one, and the last must not be evicted for being last. */
const SETTLE_MS = 30_000;
/** In `evictAfterMs`, so an hour by default. A network fault that lasts this long is no passing one. */
const LONGEST_PAUSE = 12;
/** How long a member that has asked to leave may still look ALIVE. */
const DEPARTURE_MS = 10_000;

export interface RosterEdit {
  readonly admit: readonly string[];
  readonly evict: readonly string[];
}

/** What is wrong with the roster, as this node sees it. */
export function rosterProblems(roster: ReadonlySet<string>, view: ViewReplica, evictAfterMs: number): string[] {
  const missing = view.missingAmong(roster);
  const [first] = missing;
  const problems = [
    first !== undefined &&
      `The roster lists ${listed(missing.map(quote))}, of which this node has no word. Start what is down, or run "forge-cli node forget ${shellWord(first)}" if it is gone for good.`,
    evictionPause(roster, view, evictAfterMs),
  ];
  return problems.filter((problem) => typeof problem === 'string');
}

/** Why members that fell silent are not evicted just now, if that is so. An announced absence is no sign of a partition. */
function evictionPause(roster: ReadonlySet<string>, view: ViewReplica, evictAfterMs: number): string | undefined {
  const expected = [...roster].filter((id) => view.isAlive(id) || !view.isAbsenceAnnounced(id));
  const down = expected.filter((id) => !view.isAlive(id)).length;
  if (3 * down <= expected.length) return undefined;
  return `Automatic eviction is paused: ${down} of the roster's ${expected.length} members are down, which is over a third. They may only be cut off from this node, so each is kept until it has been DEAD for ${(LONGEST_PAUSE * evictAfterMs) / 1000} s. Bring them back, and run "forge-cli node forget ID" only for one that you know is gone for good.`;
}

/** An ALIVE member would be admitted again at once. */
export function requireEvictable(id: string, roster: ReadonlySet<string>, view: ViewReplica): void {
  if (!roster.has(id)) {
    const message = `${quote(id)} is not on the roster. "forge-cli roster ls" lists those that are.`;
    throw new ForgeError('UNKNOWN_MEMBER', message);
  }
  const status = view.statusOf(id) ?? 'DEAD';
  if (status === 'DEAD') return;
  const message = `${quote(id)} is ${status}, and only a DEAD member can be evicted. Run "forge-cli leave" on it.`;
  throw new ForgeError('MEMBER_NOT_DEAD', message);
}

/** Who should enter and leave the roster. Whichever node keeps the roster makes one of these for as long as it does. */
export class RosterPolicy {
  readonly #departedAtMs = new Map<string, number>();
  /** For members that gossip has reaped, or has never known. */
  #deadSinceMs = new Map<string, number>();
  #pausedAtMs: number;

  constructor(
    private readonly view: ViewReplica,
    private readonly evictAfterMs: number,
    nowMs: number,
  ) {
    this.#pausedAtMs = nowMs;
  }

  /** It has left the roster at its own wish, and is about to stop. */
  departed(id: string, nowMs: number): void {
    this.#departedAtMs.set(id, nowMs);
  }

  /** At most `limit` ids in all. Nothing, if the roster is as it should be. */
  nextEdit(roster: ReadonlySet<string>, limit: number, nowMs: number): RosterEdit | undefined {
    const view = this.view;
    for (const [id, atMs] of this.#departedAtMs) {
      if (nowMs - atMs > DEPARTURE_MS || (view.sinceMs(id) ?? nowMs) > atMs) this.#departedAtMs.delete(id);
    }
    const newcomers = view.alive().filter((id) => !roster.has(id) && !this.#departedAtMs.has(id));
    const admit = newcomers.slice(0, Math.min(limit, MAX_MEMBERS - roster.size));
    const evict = this.#overdue(roster, nowMs).slice(0, limit - admit.length);
    return admit.length + evict.length > 0 ? { admit, evict } : undefined;
  }

  #overdue(roster: ReadonlySet<string>, nowMs: number): string[] {
    const view = this.view;
    const dead = [...roster].filter((id) => (view.statusOf(id) ?? 'DEAD') === 'DEAD' && !view.isCordoned(id));
    this.#deadSinceMs = new Map(dead.map((id) => [id, view.sinceMs(id) ?? this.#deadSinceMs.get(id) ?? nowMs]));
    if (evictionPause(roster, view, this.evictAfterMs)) this.#pausedAtMs = nowMs;
    const isPaused = nowMs - this.#pausedAtMs < Math.min(SETTLE_MS, this.evictAfterMs);
    return dead.filter((id) => {
      const waits = isPaused && !view.isAbsenceAnnounced(id) ? LONGEST_PAUSE : 1;
      return nowMs - (this.#deadSinceMs.get(id) as number) >= waits * this.evictAfterMs;
    });
  }
}
