// Any member may lead, by swapping in a head of the next term. That is always safe, since the old leader can write no
// more, and the new one waits out the old head's promise wherever that matters. It is not always wise: two sides of a
// partition would depose each other in turn. So a member takes over at once only if the leader has given up or was
// seen to crash. Otherwise it writes a challenge into the head, which a leader that still reaches the store takes out.
// A challenged leader's lease is not extended, so the wait for an objection is also the wait for that lease.

import type { Outcome } from '../../core/errors.js';
import { bootstrapGeneration, generationAfter } from '../../core/fencing.js';
import { drawId } from '../../core/random.js';
import { quote } from '../../core/text.js';
import type { Timer } from '../../core/timers.js';
import { longestTtlMs } from '../../leases/lease-table.js';
import type { LeaderAnnouncements } from '../announcements.js';
import type { LogCommand } from '../commands.js';
import { ClusterState, firstCommands } from '../features.js';
import type { StoreContext } from '../io.js';
import { type Head, recordOf, STORE_FORMAT, type StoreRequest, type Swap } from './head.js';
import type { KnownHistory } from './known-history.js';
import type { WonTerm } from './leadership.js';

/** The members look at the store in turns, a heartbeat apart. The later its turn, the more rarely a member looks again. */
const MAX_GAP_MS = 30_000;
/** A firewall can make two nodes each see the other crash, again and again. So one just deposed must challenge. */
const CRASH_DOUBT_MS = 10_000;
/**
 * In election timeouts: how long a node that has heard no leader waits before it takes over. The store may have been
 * restored, and only the others would notice, so they go first. Each may need one timeout to give up an open request.
 * The wait is shorter if the head names no leader, since a backup is seldom made at such a moment.
 */
const [NEWCOMER_WAIT, VACANCY_WAIT] = [1.5, 0.5];

export interface ElectionListener {
  /** Zero for the member that should lead next. */
  turn(): number;
  /** Whether this node has heard any leader since it started, and so knows how far the log had come. */
  hasHeardLeader(): boolean;
  won(won: WonTerm): void;
}

/** What this node has been waiting out, and since when. */
interface Wait {
  readonly termId: number | undefined;
  readonly challenge: number | undefined;
  readonly sinceMs: number;
}

/** While this node knows of no leader, it finds one in the store, or becomes one. */
export class StoreElection {
  /** Why neither has worked. */
  problem: string | undefined;
  deposedAtMs = -Infinity;
  #isNeeded = false;
  #isAsking = false;
  #timer: Timer | undefined;
  #wait: Wait | undefined;

  constructor(
    private readonly context: StoreContext,
    private readonly history: KnownHistory,
    private readonly announcements: LeaderAnnouncements,
    private readonly listener: ElectionListener,
  ) {}

  review(isNeeded: boolean): void {
    if (isNeeded === this.#isNeeded) return;
    this.#isNeeded = isNeeded;
    this.#timer?.cancel();
    this.#wait = this.problem = undefined;
    if (isNeeded) this.#lookAfter(this.listener.turn() * this.context.settings.heartbeatMs);
  }

  #lookAfter(delayMs: number): void {
    this.#timer?.cancel();
    if (this.#isNeeded && !this.#isAsking)
      this.#timer = this.context.runtime.after(Math.min(delayMs, MAX_GAP_MS), () =>
        this.#ask<Head | undefined>({ type: 'readHead' }, (head) => this.#isNeeded && this.#consider(head)),
      );
  }

  #consider(head: Head | undefined): void {
    const { runtime, settings, view } = this.context;
    if (this.history.isLostFrom(head) || (head && head.generation < settings.generation)) return void this.#take(head);
    if (head) this.history.learn(head);
    if (head?.leader && (!view.isAlive(head.leader) || view.listedAddrOf(head.leader) !== head.addr))
      runtime.perform({ type: 'introduce', addr: head.addr });
    const waitMs = (head?.leader === '' ? VACANCY_WAIT : NEWCOMER_WAIT) * settings.electionTimeoutMs;
    if (head && !this.#isAbandoned(head)) this.#contest(head);
    else if (this.listener.hasHeardLeader() || this.#hasWaited(head, waitMs)) this.#take(head);
  }

  #contest(head: Head): void {
    const { runtime, settings, view } = this.context;
    if (head.challenge) {
      if (this.#hasWaited(head, head.promiseMs)) this.#take(head, runtime.nowMs);
    } else if (this.#wait?.termId === head.termId && this.#wait.challenge) {
      this.#wait = { ...this.#wait, challenge: undefined };
      this.problem = `${quote(head.leader)} leads at ${head.addr}, but this node does not hear it. Run "forge-cli doctor", and see that both have the same key.`;
      this.#lookAfter((1 + this.listener.turn()) * 2 * settings.electionTimeoutMs);
    } else if ((this.#knows(head) && !view.isAlive(head.leader)) || this.#hasWaited(head, settings.electionTimeoutMs)) {
      const challenged = { ...head, challenge: { id: drawId(runtime.random), alive: view.alive().length } };
      this.#swap({ type: 'swap', expected: head, head: challenged }, () => this.#consider(challenged));
    }
  }

  /** Whether this term, with this challenge or none, was first seen so long ago. If not, it looks again then. */
  #hasWaited(head: Head | undefined, spanMs: number): boolean {
    const { nowMs } = this.context.runtime;
    const seen = { termId: head?.termId, challenge: head?.challenge?.id };
    if (!this.#wait || this.#wait.termId !== seen.termId || this.#wait.challenge !== seen.challenge)
      this.#wait = { ...seen, sinceMs: nowMs };
    const leftMs = this.#wait.sinceMs + spanMs - nowMs;
    if (leftMs > 0) this.#lookAfter(leftMs);
    return leftMs <= 0;
  }

  /** Gossip has brought this very term's announcement, so what it says of the leader is not about an earlier run. */
  #knows({ termId }: Head): boolean {
    return this.announcements.latest?.store?.termId === termId;
  }

  #isAbandoned(head: Head): boolean {
    const { runtime, view } = this.context;
    // Another boot is this node's last, unless two nodes share an id.
    if (head.leader === runtime.self.id) return head.boot === runtime.self.boot || !this.listener.hasHeardLeader();
    const isCrashed = view.seemsCrashed(head.leader) && runtime.nowMs - this.deposedAtMs > CRASH_DOUBT_MS;
    return !head.leader || (this.#knows(head) && (isCrashed || !this.announcements.latest?.leader));
  }

  /** The log is read first. If the swap then succeeds, it has not changed. */
  #take(head: Head | undefined, soleFromMs?: number): void {
    const proceed = (found: readonly LogCommand[]): void => {
      const { runtime } = this.context;
      const askedAtMs = runtime.nowMs;
      const isLost = this.history.isLostFrom(head);
      const swap = this.#nextTerm(head, found, isLost);
      this.#swap(swap, () => {
        // Only now, since a read may be stale where a write cannot be.
        if (isLost) runtime.warn('STORE_RESTORED', storeRestored(swap.head.generation));
        const commands = swap.record?.commands ?? found;
        soleFromMs ??= runtime.nowMs + (head?.promiseMs ?? 0);
        this.listener.won({ head: swap.head, askedAtMs, soleFromMs, commands });
      });
    };
    if (!head) proceed([]);
    else
      this.#ask<LogCommand[]>(
        { type: 'readLog', first: head.first, last: head.last },
        (found) => this.#isNeeded && proceed(found),
      );
  }

  /** A history that cannot be continued is followed by a new generation, with higher tokens and an embargo. */
  #nextTerm(expected: Head | undefined, found: readonly LogCommand[], isLost: boolean): Swap {
    const { runtime, settings, view } = this.context;
    const { id: leader, boot } = runtime.self;
    const { mark } = this.history;
    const own = {
      formatVersion: STORE_FORMAT,
      term: Math.max(expected?.term ?? 0, mark?.term ?? 0) + 1,
      termId: drawId(runtime.random),
      serial: 0,
      leader,
      boot,
      addr: view.listedAddrOf(leader) ?? '',
      promiseMs: Math.max(settings.electionTimeoutMs, expected?.promiseMs ?? 0),
      challenge: undefined,
    } as const;
    if (expected && !isLost && expected.generation >= settings.generation)
      return { type: 'swap', expected, head: { ...expected, ...own, since: expected.index } };

    const wallClockMs = this.context.wallClockMs();
    const count = Math.max(mark?.index ?? 0, expected?.index ?? 0);
    const least =
      mark && mark.generation >= settings.generation && generationAfter(mark.generation, count, wallClockMs);
    const generation = least || bootstrapGeneration(settings.generation, wallClockMs);
    const waitMs = Math.max(settings.maxLeaseTtlMs, longestTtlMs(found), this.announcements.latest?.embargoMs ?? 0);
    const state = new ClusterState();
    state.restore(found);
    const { roster } = this.announcements;
    const ids = roster.epoch > state.roster.epoch ? roster.ids : [...state.roster.members];
    const key = (expected?.last ?? 0) + 1;
    const head = { ...own, generation, group: drawId(runtime.random), index: 0, since: 0, first: key, last: key };
    return { type: 'swap', expected, head, record: recordOf(firstCommands(generation, waitMs, ids), key) };
  }

  #swap(swap: Swap, onSwapped: () => void): void {
    this.#ask<boolean>(swap, (isSwapped) => (isSwapped ? onSwapped() : this.#lookAgain()));
  }

  #ask<Answer>(request: StoreRequest, onAnswer: (answer: Answer) => void): void {
    const { runtime, settings } = this.context;
    this.#isAsking = true;
    this.context.askStore(request, (outcome: Outcome<Answer>) => {
      this.#isAsking = false;
      if ('value' in outcome) return onAnswer(outcome.value);
      if (this.#isNeeded) this.problem = outcome.failure.message;
      runtime.warn(settings.store === 'etcd' ? 'ETCD_UNAVAILABLE' : 'POSTGRES_UNAVAILABLE', outcome.failure.message);
      this.#lookAgain();
    });
  }

  #lookAgain(): void {
    this.#lookAfter((1 + this.listener.turn()) * this.context.settings.heartbeatMs);
  }
}

function storeRestored(generation: number): string {
  return `The quorum's store has lost writes: it was emptied or restored, or is not the one that the other nodes use. Generation ${generation} has begun, with higher tokens. It grants nothing until the old leases have run out.`;
}
