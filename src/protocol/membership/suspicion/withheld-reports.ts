import { datagramTo } from '../../core/network.js';
import type { Timer } from '../../core/timers.js';
import type { BroadcastQueue } from '../gossip/broadcast-queue.js';
import type { LocalHealth } from '../probing/local-health.js';
import type { Context } from '../view/context.js';
import type { MemberRecord } from '../view/record.js';
import type { Suspicions } from './suspicions.js';

const ROUND_MS = 250;
const MEMBERS_PER_ROUND = 128;
/** How often the accused is told before others are. A node that keeps losing packets tries for a quarter of a minute. */
const CALLS = 4;
const LOSSY_CALLS = 60;

/**
 * A node that nobody answers, or loses most of its packets, is more likely ill than right. It judges for itself, but tells
 * only the accused. A healthy member refutes that, and nobody else has ever held it SUSPECT.
 */
export class WithheldReports {
  /** The share of its calls that each has had. */
  #progress = new Map<string, number>();
  #pause: Timer | undefined;

  constructor(
    private readonly context: Context,
    private readonly broadcasts: BroadcastQueue,
    private readonly suspicions: Suspicions,
    private readonly health: LocalHealth,
  ) {}

  /** Reports a member that has answered no ping since then. */
  reportSilence(id: string, sinceMs: number): void {
    const record = this.context.table.get(id) as MemberRecord;
    // One that others suspect already loses nothing by it.
    if (record.status === 'ALIVE' && this.health.isInDoubtSince(sinceMs)) this.broadcasts.withhold(id);
    this.suspicions.report(record, false);
  }

  /** Called on each answer: a call to the accused counts only while packets get out and back. */
  review(): void {
    const { runtime, table } = this.context;
    if (this.#pause || this.broadcasts.withheld.size === 0 || !this.health.wasAnsweredSince(runtime.nowMs)) return;
    const share = 1 / (this.health.isLossy ? LOSSY_CALLS : CALLS);
    const progress = new Map<string, number>();
    for (const id of [...this.broadcasts.withheld].slice(0, MEMBERS_PER_ROUND)) {
      const record = table.get(id) as MemberRecord;
      const done = this.#progress.get(id) ?? 0;
      if (done >= 1) {
        this.broadcasts.enqueue(id);
      } else {
        this.broadcasts.tell(datagramTo(record.addr), id, record);
        progress.set(id, done + share);
      }
    }
    this.#progress = progress;
    this.#pause = runtime.afterAbout(ROUND_MS, () => {
      this.#pause = undefined;
    });
  }
}
