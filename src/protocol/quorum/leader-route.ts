import { choose } from '../core/random.js';
import { quote } from '../core/text.js';
import type { HelloClient } from './hello.js';
import type { QuorumContext } from './io.js';

/** In election timeouts: between looks for a way while calls are stuck, and between tries of the direct one. */
const STUCK_GAP = 0.4;
const DETOUR_GAP = 2;

/** Calls for `leader` are sent to `via`, which is the leader itself unless the link to it is cut. */
export interface Way {
  readonly leader: string;
  readonly via: string;
}

/** How this node's calls reach the leader. When they go unanswered, it asks another member, and sends them through that one. */
export class LeaderRoute {
  way: Way | undefined;
  /** An answer has come through another member. */
  isDetourProven = false;
  #askedAtMs = -Infinity;
  /** Raised whenever the way is settled, which outdates the questions that are still open. */
  #version = 0;

  constructor(
    private readonly context: QuorumContext,
    private readonly hellos: HelloClient,
    private readonly relays: () => readonly string[],
    private readonly onChange: () => void,
  ) {}

  get problem(): string | undefined {
    const { leader, via } = this.way ?? {};
    if (!this.isDetourProven || !leader || !via || via === leader) return undefined;
    return `This node cannot reach the leader, ${quote(leader)}, so its calls go through ${quote(via)}. Run "forge-cli doctor".`;
  }

  /** Takes the leader that Raft or gossip names. */
  presume(leader: string | undefined): void {
    this.#version++;
    this.#take(leader ? { leader, via: leader } : undefined);
  }

  /** Call it when a call is overdue, and now and then otherwise, so that a link that has healed is used again. */
  review(isStuck: boolean): void {
    const { runtime, view, settings } = this.context;
    const { leader, via } = this.way ?? {};
    const gapMs = (isStuck ? STUCK_GAP : DETOUR_GAP) * settings.electionTimeoutMs;
    if (leader === runtime.self.id || (!isStuck && via === leader) || runtime.nowMs - this.#askedAtMs < gapMs) return;
    const others = this.relays().filter((id) => id !== leader && id !== runtime.self.id && view.isAlive(id));
    const other = isStuck ? choose(runtime.random, others) : undefined;
    if (leader || other) this.#askedAtMs = runtime.nowMs;
    if (leader) this.#ask(leader);
    if (other) this.#ask(other);
  }

  #ask(via: string): void {
    const version = this.#version;
    this.hellos.ask(via, false, ({ leader }) => {
      if (version !== this.#version || !leader || leader === this.context.runtime.self.id) return;
      if (leader === via) this.#version++;
      if (leader !== this.way?.leader || via !== this.way.via) this.#take({ leader, via });
    });
  }

  #take(way: Way | undefined): void {
    this.way = way;
    this.isDetourProven = false;
    this.onChange();
  }
}
