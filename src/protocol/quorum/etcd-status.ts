import { ForgeError } from '../core/errors.js';
import { quote } from '../core/text.js';
import { Throttle, type Warning } from '../core/warnings.js';
import type { LeaseCall } from '../leases/operations.js';
import { ViewReplica } from '../membership/view/feed.js';
import { KnownRoster } from '../roster/known-roster.js';
import { rosterProblems } from '../roster/policy.js';
import type { QuorumEvent } from './io.js';
import { KnownLeader } from './known-leader.js';
import type { QuorumStatus } from './operations.js';
import type { QuorumSettings } from './settings.js';

/** How long after hearing from a node with embedded voters it is taken to be there still. */
export const RIVAL_MEMORY_MS = 30_000;

export const NOT_READ_YET = 'etcd has not answered yet. Wait a moment.';

/** What a node last read of its cluster's state in etcd. */
export interface EtcdReading {
  /** Why it may be stale, if it may. */
  readonly problem?: string;
  readonly generation?: number;
  readonly roster?: { readonly epoch: number; readonly ids: readonly string[] };
  readonly keeper?: { readonly id: string; readonly term: number };
  /** A node with embedded voters, whose leases would know nothing of these. */
  readonly rival?: string;
  readonly isEmbargoed?: boolean;
}

/** Where a node stands when etcd is its quorum: what it may ask for, and what it tells its users. */
export class EtcdStatus {
  readonly view = new ViewReplica();
  readonly roster: KnownRoster;
  readonly #startedAtMs: number;
  readonly #leader: KnownLeader;
  readonly #warnings = new Throttle();
  #reading: EtcdReading = { problem: NOT_READ_YET };
  #rival = { id: '', atMs: -Infinity };
  #isRetired = false;

  constructor(
    private readonly id: string,
    private readonly settings: QuorumSettings,
    private readonly emit: (event: QuorumEvent | Warning) => void,
    nowMs: number,
  ) {
    this.#startedAtMs = nowMs;
    this.#leader = new KnownLeader(emit);
    this.roster = new KnownRoster(emit);
  }

  read(reading: EtcdReading, nowMs: number): void {
    const { problem, roster, keeper } = reading;
    this.#reading = reading;
    if (roster) this.roster.learn(roster.epoch, roster.ids);
    this.#leader.learn(problem ? undefined : keeper?.id, keeper?.term ?? this.#leader.term);
    if (problem && this.#warnings.admits('ETCD_UNAVAILABLE', nowMs))
      this.emit({ event: 'warning', code: 'ETCD_UNAVAILABLE', message: problem });
  }

  /** Returns whether it is time to tell the other nodes, through etcd. */
  heardRival(id: string, nowMs: number): boolean {
    if (nowMs - this.#rival.atMs < RIVAL_MEMORY_MS / 6) return false;
    this.#rival = { id, atMs: nowMs };
    return true;
  }

  retire(): void {
    this.#isRetired = true;
  }

  /** Whether the call may go to etcd now. Throws if waiting will not help. */
  admits({ type }: Pick<LeaseCall, 'type'>, nowMs: number): boolean {
    const rivalProblem = type !== 'release' && this.#rivalProblem(nowMs);
    if (rivalProblem) throw new ForgeError('NO_QUORUM', rivalProblem);
    if (type !== 'acquire') return true;
    return this.#isAwake(nowMs) && !this.view.isCordoned(this.id) && !this.#reading.isEmbargoed;
  }

  /** A cordoned node keeps the roster only when nobody else can. */
  mayKeepRoster(nowMs: number): boolean {
    const { view } = this;
    const shouldYield = view.isCordoned(this.id) && view.alive().some((id) => !view.isCordoned(id));
    return this.#isAwake(nowMs) && !this.#isRetired && !shouldYield;
  }

  describe(isKeeper: boolean, nowMs: number): QuorumStatus {
    const { problem, isEmbargoed, generation = this.settings.generation } = this.#reading;
    const problems = [
      problem,
      this.#rivalProblem(nowMs),
      ...rosterProblems(this.roster.members, this.view, this.settings.evictAfterMs),
      isEmbargoed && `In a new generation no lease is granted for ${this.settings.maxLeaseTtlMs} ms. Wait for that.`,
    ];
    return {
      role: isKeeper && !problem ? 'leader' : 'member',
      leader: this.#leader.id ?? null,
      term: this.#leader.term,
      voters: [],
      quorate: !problem,
      generation,
      missing: this.view.missingAmong(this.roster.members),
      problems: problems.filter((text) => typeof text === 'string'),
    };
  }

  #isAwake(nowMs: number): boolean {
    return this.view.isAwakeAfter(nowMs - this.#startedAtMs);
  }

  #rivalProblem(nowMs: number): string | undefined {
    const id = nowMs - this.#rival.atMs < RIVAL_MEMORY_MS ? this.#rival.id : this.#reading.rival;
    if (id === undefined) return undefined;
    return `${quote(id)} uses embedded voters, so nothing is granted or renewed on etcd. Give every node the same "quorum".`;
  }
}
