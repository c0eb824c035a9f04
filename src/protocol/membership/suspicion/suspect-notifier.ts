import { datagramTo } from '../../core/network.js';
import type { Timer } from '../../core/timers.js';
import type { BroadcastQueue } from '../gossip/broadcast-queue.js';
import type { Context } from '../view/context.js';
import type { MemberRecord } from '../view/record.js';

const CALLS = 6;
const CALL_GAP_MS = 250;
/** The packet budget. When hundreds are accused at once their refutation windows take longer, and the broadcasts clear most first. */
const CALLS_PER_GAP = 12;

interface Notification {
  callsLeft: number;
  readonly unanswered: () => void;
}

/** Tells suspects the rumour directly, a few times each. A live one answers with its refutation. */
export class SuspectNotifier {
  readonly #open = new Map<string, Notification>();
  #timer: Timer | undefined;

  constructor(
    private readonly context: Context,
    private readonly broadcasts: BroadcastQueue,
  ) {}

  notify(id: string, unanswered: () => void): void {
    this.#open.set(id, { callsLeft: CALLS, unanswered });
    this.#timer ??= this.context.runtime.afterAbout(CALL_GAP_MS, () => this.#call());
  }

  withdraw(id: string): void {
    this.#open.delete(id);
  }

  #call(): void {
    const { runtime, table } = this.context;
    let calls = 0;
    for (const [id, notification] of this.#open) {
      if (notification.callsLeft-- === 0) {
        this.#open.delete(id);
        notification.unanswered();
        continue;
      }
      const record = table.get(id) as MemberRecord;
      this.broadcasts.tell(datagramTo(record.addr), id, record);
      if (++calls === CALLS_PER_GAP) break;
    }
    this.#timer = this.#open.size > 0 ? runtime.afterAbout(CALL_GAP_MS, () => this.#call()) : undefined;
  }
}
