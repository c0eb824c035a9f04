import type { Timer } from '../../core/timers.js';
import type { Context } from '../view/context.js';
import type { Prober } from './prober.js';
import type { Watch } from './watch.js';
import type { Watches } from './watches.js';

const MAX_TARGETS = 128;
const PINGS = 4;
const PING_GAP_MS = 200;

/**
 * When most of a node's subjects fall silent at once, so have many members whose watchers are gone too, and the rings
 * would hand those over only a few at a time. So the node pings the rest of the cluster itself. It reports nobody unless
 * its own subjects stay silent, and it sweeps on only while most of those that it tries are silent as well.
 */
export class Sweep {
  #timer: Timer | undefined;
  #restUntilMs = -Infinity;

  constructor(
    private readonly context: Context,
    private readonly prober: Prober,
    private readonly watches: Watches,
    private readonly onSilent: (id: string, sinceMs: number) => void,
  ) {}

  consider(): void {
    const { runtime, table, settings } = this.context;
    if (this.#timer || runtime.nowMs < this.#restUntilMs || !areMost(this.watches.all(), isLate)) return;
    // Its pings are datagrams.
    if (this.watches.all().some(({ route }) => route.via === 'stream')) return;
    const targets = table.sampleAlive(runtime.random, MAX_TARGETS).filter(({ id }) => !this.watches.get(id));
    const silent = new Set(targets);
    const subjects = this.watches.all();
    const startMs = runtime.nowMs;
    this.#restUntilMs = startMs + settings.suspectTimeoutMs;

    const round = (pings: number): void => {
      this.#timer = undefined;
      if (silent.size === 0 || runtime.nowMs >= this.#restUntilMs || !areMost(subjects, isLate)) return;
      if (pings >= PINGS && areMost(subjects, isUnanswered)) {
        // A record that has changed meanwhile has spoken, or been reported.
        for (const record of silent) if (table.get(record.id) === record) this.onSilent(record.id, startMs);
        if (!areMost(targets, (target) => silent.has(target))) return;
        this.#restUntilMs = runtime.nowMs;
        this.consider();
        return;
      }
      if (pings < PINGS) for (const target of silent) this.prober.ping(target, 'datagram', () => silent.delete(target));
      this.#timer = runtime.afterAbout(pings < PINGS ? PING_GAP_MS : PING_GAP_MS / 4, () => round(pings + 1));
    };
    round(0);
  }

  cancel(): void {
    this.#timer?.cancel();
    this.#timer = undefined;
  }
}

const isLate = (watch: Watch): boolean => watch.isLate;
const isUnanswered = (watch: Watch): boolean => watch.unansweredSinceMs !== undefined;

function areMost<Item>(items: readonly Item[], test: (item: Item) => boolean): boolean {
  const count = items.filter(test).length;
  return count > 1 && 3 * count > 2 * items.length;
}
