// The leader's lease, on a store. Whenever a read or a write shows that the head is its own and unchallenged, the leader
// counts an election timeout from when it asked, less drift. Whoever replaces or challenges that head did so later, and
// waits out the head's whole promise before it is the sole leader (election.ts). So an idle leader only reads.

import { lessDrift } from '../../core/fencing.js';
import type { Timer } from '../../core/timers.js';
import type { LogCommand } from '../commands.js';
import type { StoreContext } from '../io.js';
import type { LogProgress } from '../messages.js';
import type { FencedLog } from '../term.js';
import { type Head, recordOf, recordsOf, type Swap } from './head.js';

/** A term that has just been taken. */
export interface WonTerm {
  readonly head: Head;
  readonly askedAtMs: number;
  /** Until then an earlier leader may believe in its lease. */
  readonly soleFromMs: number;
  /** Those of the head's records. */
  readonly commands: readonly LogCommand[];
}

export interface LeadershipListener {
  /** Whether to let a challenger that holds so many members ALIVE take over. */
  yieldsTo(alive: number): boolean;
  ended(how: 'lost' | 'yielded' | 'vacated'): void;
}

interface Write extends Pick<Swap, 'head' | 'record'> {
  done?(): void;
}

/** One term as leader. One request to the store is under way at a time, and all that piles up shares the next. */
export class StoreLeadership implements FencedLog {
  readonly soleFromMs: number;
  /** The head, as it was last seen. */
  position: Head;
  lastIndex: number;
  /** Why it cannot write, if that has lasted. */
  problem: string | undefined;
  readonly #unwritten: LogCommand[] = [];
  readonly #proposals = new Map<number, () => void>();
  /** The first may or may not have been made, and is tried until it is seen to be. */
  readonly #writes: Write[] = [];
  #phase: 'leading' | 'vacating' | 'over' = 'leading';
  #leaseUntilMs = -Infinity;
  #isAsking = false;
  #failingSinceMs = Infinity;
  #readTimer: Timer | undefined;
  #commandsInStore: number;
  #commandsInSnapshot: number;

  constructor(
    private readonly context: StoreContext,
    { head, askedAtMs, soleFromMs, commands }: WonTerm,
    private readonly listener: LeadershipListener,
  ) {
    context.state.restore(commands);
    this.position = head;
    this.lastIndex = head.index;
    this.soleFromMs = soleFromMs;
    this.#commandsInStore = commands.length;
    this.#commandsInSnapshot = context.state.snapshot().length;
    this.#saw(head, askedAtMs);
    this.#watchLease();
  }

  get leaseUntilMs(): number {
    return this.#phase === 'leading' ? this.#leaseUntilMs : -Infinity;
  }

  get isServing(): boolean {
    return this.context.runtime.nowMs < this.leaseUntilMs;
  }

  get isSole(): boolean {
    return this.isServing && this.context.runtime.nowMs >= this.soleFromMs;
  }

  get commitIndex(): number {
    return this.position.index;
  }

  get progress(): LogProgress {
    return { termId: this.position.termId, index: this.position.index };
  }

  propose(command: LogCommand, onApplied?: () => void): void {
    this.#unwritten.push(command);
    this.lastIndex++;
    if (onApplied) this.#proposals.set(this.lastIndex, onApplied);
  }

  isStoredByAll(): boolean {
    return true;
  }

  /** Gives up the lease, writes what is left, and then says in the head that nobody need wait. */
  vacate(): void {
    if (this.#phase === 'leading') this.#phase = 'vacating';
  }

  end(how: Parameters<LeadershipListener['ended']>[0]): void {
    if (this.#phase === 'over') return;
    this.#phase = 'over';
    this.#readTimer?.cancel();
    this.listener.ended(how);
  }

  settle(): void {
    if (this.#isAsking || this.#phase === 'over') return;
    if (this.#writes.length === 0) this.#plan();
    const [write] = this.#writes;
    if (!write) return;
    const { runtime } = this.context;
    const askedAtMs = runtime.nowMs;
    this.#isAsking = true;
    this.#readTimer?.cancel();
    const swap: Swap = { type: 'swap', expected: this.position, head: write.head, record: write.record };
    this.context.askStore<boolean>(swap, (outcome) => {
      if ('value' in outcome) return outcome.value ? this.#saw(write.head, askedAtMs) : this.#read();
      this.#failingSinceMs = Math.min(this.#failingSinceMs, runtime.nowMs);
      if (runtime.nowMs - this.#failingSinceMs >= this.context.settings.electionTimeoutMs)
        this.problem = outcome.failure.message;
      this.#readAfter(this.context.settings.heartbeatMs / 2);
    });
  }

  #plan(): void {
    const { runtime, settings } = this.context;
    const { challenge, index, last, promiseMs } = this.position;
    const isSole = runtime.nowMs >= this.soleFromMs;
    const isLong = this.#commandsInStore > settings.compactAfterEntries + 2 * this.#commandsInSnapshot;
    if (isLong && this.#phase === 'leading') {
      this.#planSnapshot();
    } else if (this.#unwritten.length > 0) {
      const record = recordOf(this.#unwritten, last + 1);
      const commands = this.#unwritten.splice(0, record.commands.length);
      this.#add(
        { index: index + commands.length, last: record.key },
        { record, done: () => this.#apply(commands, index) },
      );
    } else if (this.#phase === 'vacating') {
      this.#add({ leader: '', promiseMs: isSole ? 0 : promiseMs }, { done: () => this.end('vacated') });
    } else if (challenge) {
      // Any write is an objection.
      this.#add({}, {});
    }
  }

  /** Its pages go after the log, and count only once the last has been written. */
  #planSnapshot(): void {
    const snapshot = this.context.state.snapshot();
    const first = this.position.last + 1;
    const records = recordsOf(snapshot, first);
    for (const record of records) this.#add(record === records.at(-1) ? { first, last: record.key } : {}, { record });
    this.#commandsInStore = this.#commandsInSnapshot = snapshot.length;
  }

  #add(changes: Partial<Head>, write: Omit<Write, 'head'>): void {
    const { runtime, settings } = this.context;
    const before = this.#writes.at(-1)?.head ?? this.position;
    const promiseMs = runtime.nowMs < this.soleFromMs ? before.promiseMs : settings.electionTimeoutMs;
    const head = { ...before, serial: before.serial + 1, promiseMs, challenge: undefined, ...changes };
    this.#writes.push({ head, ...write });
  }

  #apply(commands: readonly LogCommand[], before: number): void {
    let index = before;
    this.#commandsInStore += commands.length;
    for (const command of commands) {
      this.context.state.apply(command);
      this.#proposals.get(++index)?.();
      this.#proposals.delete(index);
    }
  }

  #readAfter(delayMs: number): void {
    this.#readTimer = this.context.runtime.afterAbout(delayMs, () => this.#read());
  }

  #read(): void {
    const askedAtMs = this.context.runtime.nowMs;
    if (this.#phase === 'over') return;
    this.#isAsking = true;
    this.context.askStore<Head | undefined>({ type: 'readHead' }, (outcome) => {
      if ('value' in outcome) this.#saw(outcome.value, askedAtMs);
      else this.#readAfter(this.context.settings.heartbeatMs / 2);
    });
  }

  #saw(head: Head | undefined, askedAtMs: number): void {
    const { settings } = this.context;
    if (this.#phase === 'over') return;
    const isWritten = head?.serial === this.#writes[0]?.head.serial;
    // Whether it was deposed, the store went back or the read was stale, the next election finds out.
    if (head?.termId !== this.position.termId || (!isWritten && head.serial !== this.position.serial))
      return void this.end('lost');
    this.position = head;
    this.#isAsking = false;
    this.#readAfter(settings.heartbeatMs);
    if (!head.challenge) this.#leaseUntilMs = askedAtMs + lessDrift(settings.electionTimeoutMs, settings.maxClockDrift);
    if (isWritten) {
      this.#failingSinceMs = Infinity;
      this.problem = undefined;
      this.#writes.shift()?.done?.();
    }
    if (head.challenge && this.listener.yieldsTo(head.challenge.alive)) this.end('yielded');
  }

  #watchLease(): void {
    const { runtime } = this.context;
    if (this.#phase !== 'over')
      runtime.timers.at(this.#leaseUntilMs, () =>
        runtime.nowMs < this.#leaseUntilMs ? this.#watchLease() : this.end('lost'),
      );
  }
}
