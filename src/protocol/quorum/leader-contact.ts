import { ANYONE, datagramTo, type Route } from '../core/network.js';
import { JITTER } from '../core/random.js';
import type { Timer } from '../core/timers.js';
import type { Calls } from './calls.js';
import type { QuorumContext } from './io.js';
import type { LeaderBeat } from './messages.js';
import type { LeaderCall } from './operations.js';

export const LEADER_BEAT_MS = 2000;
/** While a leader serves and the network works, no member goes longer without a beat. */
export const LONGEST_GAP_MS = (1 + JITTER) * LEADER_BEAT_MS + 100;
/** How long word from the leader counts. */
const RECENT_MS = 5000;
const ASK_AGAIN_MS = 250;

/** Any answer to this shows that the leader serves, and it changes nothing. */
const PROBE: LeaderCall = { type: 'renew', claims: [] };

/**
 * Whether this node has recent word from a leader. Gossip cannot say: it holds a voter ALIVE that has lost its disk, or
 * its link to the others. The word is a beat, flooded along the rings so that members put no load on the leader. A
 * member asks the leader itself only when that is overdue.
 */
export class LeaderContact {
  #latest: LeaderBeat | undefined;
  #lastHeard = { group: 0, atMs: -Infinity };
  #doubtedAtMs = -Infinity;
  #isAsking = false;
  #timer: Timer | undefined;

  constructor(
    private readonly context: QuorumContext,
    private readonly calls: Calls,
  ) {}

  /** When any leader was last known to serve. */
  get heardAtMs(): number {
    return this.#lastHeard.atMs;
  }

  /** From any leader of that quorum, so that a handover leaves no gap. */
  hasHeardFrom(group: number, withinMs = RECENT_MS): boolean {
    const { atMs } = this.#lastHeard;
    return this.#lastHeard.group === group && atMs >= this.#doubtedAtMs && this.context.runtime.nowMs - atMs < withinMs;
  }

  /** Passes a beat on, if it is new here. */
  onBeat(beat: LeaderBeat, source?: Route): void {
    const { runtime, view } = this.context;
    const { generation, group, term, serial } = beat;
    const last = this.#latest;
    if (last && (generation - last.generation || term - last.term || serial - last.serial) <= 0) return;
    this.#latest = beat;
    this.#lastHeard = { group, atMs: runtime.nowMs };
    for (const addr of view.neighbours) if (addr !== source?.addr) runtime.send(datagramTo(addr), ANYONE, beat);
  }

  /** Called at each step of a node that does not vote, with the quorum whose leader it expects to hear, if any. */
  expect(group: number | undefined): void {
    const { runtime } = this.context;
    // What was heard before gossip last spoke against the leader is no longer recent.
    if (!group) this.#doubtedAtMs = runtime.nowMs;
    if (!group || this.#isAsking) return;
    if (this.hasHeardFrom(group, LONGEST_GAP_MS)) {
      // Every step ends here, so waking is enough.
      this.#timer ??= runtime.timers.at(this.#lastHeard.atMs + LONGEST_GAP_MS + 1, () => {
        this.#timer = undefined;
      });
      return;
    }
    const askedAtMs = runtime.nowMs;
    this.#isAsking = true;
    this.calls.call(PROBE, (outcome) => {
      if ('value' in outcome) this.#lastHeard = { group, atMs: Math.max(askedAtMs, this.#lastHeard.atMs) };
      runtime.afterAbout(ASK_AGAIN_MS, () => {
        this.#isAsking = false;
      });
    });
  }
}
