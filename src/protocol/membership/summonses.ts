import { datagramTo } from '../network.js';
import type { Timer } from '../timers.js';
import type { Context } from './context.js';
import type { MemberRecord } from './record.js';
import type { Relay } from './relay.js';

const CALLS = 6;
const CALL_GAP_MS = 250;
/** The packet budget. When hundreds are accused at once their hearings take longer, and the relay clears most first. */
const CALLS_PER_GAP = 12;

interface Summons {
  callsLeft: number;
  readonly unanswered: () => void;
}

/** Tells suspects the rumour directly, a few times each. A live one answers with its refutation. */
export class Summonses {
  readonly #context: Context;
  readonly #relay: Relay;
  readonly #open = new Map<string, Summons>();
  #timer: Timer | undefined;

  constructor(context: Context, relay: Relay) {
    this.#context = context;
    this.#relay = relay;
  }

  issue(id: string, unanswered: () => void): void {
    this.#open.set(id, { callsLeft: CALLS, unanswered });
    this.#timer ??= this.#context.runtime.afterAbout(CALL_GAP_MS, () => this.#call());
  }

  withdraw(id: string): void {
    this.#open.delete(id);
  }

  #call(): void {
    const { runtime, table } = this.#context;
    let calls = 0;
    for (const [id, summons] of this.#open) {
      if (summons.callsLeft-- === 0) {
        this.#open.delete(id);
        summons.unanswered();
        continue;
      }
      const record = table.get(id) as MemberRecord;
      this.#relay.tell(datagramTo(record.addr), id, record);
      if (++calls === CALLS_PER_GAP) break;
    }
    this.#timer = this.#open.size > 0 ? runtime.afterAbout(CALL_GAP_MS, () => this.#call()) : undefined;
  }
}
