import { ForgeError } from '../../core/errors.js';
import { ANYONE, STREAM_DEADLINE_MS, streamTo } from '../../core/network.js';
import type { Reply } from '../../core/operations.js';
import { backoff, choose, sample } from '../../core/random.js';
import type { AntiEntropy } from '../gossip/anti-entropy.js';
import type { PushPull } from '../gossip/push-pull.js';
import type { Context } from '../view/context.js';
import type { Reaper } from '../view/reaper.js';
import type { RememberedPeers } from './remembered.js';
import { Seeds } from './seeds.js';

const DIAL_INTERVAL_MS = 1000;
const RESOLVE_INTERVAL_MS = 5000;
/** One dial in this many goes by stream, for networks that block datagrams. */
const STREAM_DIAL_EVERY = 4;
const EAGER_DIALS = 3;
const EAGER_BASE_MS = 100;
const NOT_JOINED_AFTER_MS = 2000;
const JOIN_DEADLINE_MS = STREAM_DEADLINE_MS + 1000;
const MAX_OPEN_JOINS = 8;
const PROBLEMS_NAMED = 5;

export interface JoinResult {
  /** The ids of the nodes that answered. */
  readonly reached: readonly string[];
  /** What was wrong with each address that did not. */
  readonly problems: readonly string[];
}

export interface JoinerComponents {
  readonly pushPull: PushPull;
  readonly antiEntropy: AntiEntropy;
  readonly reaper: Reaper;
  readonly remembered: RememberedPeers;
}

/** Calls the nodes that are not in this node's cluster: eagerly until it has joined, then slowly for ever, so that islands merge. */
export class Joiner {
  readonly #joins = new Map<Seeds, Reply<JoinResult>>();
  hasJoined = false;
  #seeds: Seeds;
  #dials = 0;
  #pageReadAtMs = -Infinity;

  constructor(
    private readonly context: Context,
    private readonly components: JoinerComponents,
    seeds: readonly string[],
  ) {
    const { runtime } = context;
    this.#seeds = new Seeds(context, seeds);
    this.#dialEagerly(0, runtime.nowMs);
    runtime.every(DIAL_INTERVAL_MS, () => this.#dialSlowly());
    runtime.every(RESOLVE_INTERVAL_MS, () => this.#seeds.resolve());
  }

  /** It has no seed but itself. */
  get isAlone(): boolean {
    return this.#seeds.isSettled && this.#seeds.reached().length === 0 && this.#seeds.problems().length === 0;
  }

  /** Why it has not joined, if it should have. */
  get joinProblem(): string {
    return this.hasJoined ? '' : summarise(this.#seeds.problems());
  }

  /** A large view takes seconds, and asking for more meanwhile would only slow it. */
  viewArriving(): void {
    this.#pageReadAtMs = this.context.runtime.nowMs;
  }

  setSeeds(seeds: readonly string[]): void {
    this.#seeds = new Seeds(this.context, seeds);
  }

  /** Calls these seeds once, and answers with what came of it. */
  join(seeds: readonly string[], reply: Reply<JoinResult>): void {
    if (this.#joins.size >= MAX_OPEN_JOINS) {
      throw new ForgeError('LIMIT_EXCEEDED', `${MAX_OPEN_JOINS} joins are under way. Wait for one to end.`);
    }
    const list = new Seeds(this.context, seeds);
    this.#joins.set(list, reply);
    this.context.runtime.after(JOIN_DEADLINE_MS, () => this.#endJoin(list));
  }

  resolved(seed: string, addrs: readonly string[]): void {
    this.note((list) => {
      const added = list.resolved(seed, addrs);
      if (list !== this.#seeds) for (const addr of added) this.components.pushPull.begin(streamTo(addr), ANYONE);
      else if (!this.hasJoined) this.#exchangeWithSome(added);
    });
  }

  /** Lets every list of seeds take note of something. */
  note(update: (list: Seeds) => void): void {
    update(this.#seeds);
    for (const list of this.#joins.keys()) {
      update(list);
      if (list.isSettled) this.#endJoin(list);
    }
  }

  #endJoin(list: Seeds): void {
    const [reached, problems] = [list.reached(), list.problems()];
    const why = summarise(problems) || 'that address is this node itself, or another with its id (name another)';
    const failure = { code: 'JOIN_FAILED', message: `Could not join: ${why}.` } as const;
    this.#joins.get(list)?.(reached.length > 0 ? { value: { reached, problems } } : { failure });
    this.#joins.delete(list);
  }

  #dialEagerly(failures: number, sinceMs: number): void {
    const { runtime } = this.context;
    if (this.hasJoined) return;
    const delayMs = backoff(runtime.random, failures, EAGER_BASE_MS, DIAL_INTERVAL_MS);
    runtime.after(delayMs, () => this.#dialEagerly(failures + 1, sinceMs));
    if (runtime.nowMs - this.#pageReadAtMs < STREAM_DEADLINE_MS) return;
    const lost = this.components.remembered.lost.map(({ addr }) => addr);
    this.#exchangeWithSome([...new Set([...this.#seeds.outsiders(), ...lost])]);
    const problems = this.joinProblem;
    // A call that is still open has not shown its cause yet.
    if (problems && runtime.nowMs - sinceMs >= (this.#seeds.isSettled ? NOT_JOINED_AFTER_MS : JOIN_DEADLINE_MS)) {
      runtime.warn('NOT_JOINED', `This node has not joined a cluster, and keeps trying: ${problems}.`);
    }
  }

  #exchangeWithSome(addrs: readonly string[]): void {
    for (const addr of sample(this.context.runtime.random, addrs, EAGER_DIALS))
      this.components.pushPull.begin(streamTo(addr), ANYONE);
  }

  /** One from each pool, so that a few members behind a partition are not lost among hundreds that crashed or left. */
  #dialSlowly(): void {
    const { runtime, table } = this.context;
    const { reaper, remembered, antiEntropy } = this.components;
    if (!this.hasJoined) return;
    const dead = reaper.records().filter(({ verdict }) => verdict !== 'forgotten');
    const reaped = remembered.lost.filter(({ id }) => !table.get(id));
    const lost = [...dead.map(({ addr, verdict }) => ({ addr, wasSilent: verdict === 'silent' })), ...reaped];
    const [silent, gone] = [lost.filter(({ wasSilent }) => wasSilent), lost.filter(({ wasSilent }) => !wasSilent)];
    const via = ++this.#dials % STREAM_DIAL_EVERY === 0 ? 'stream' : 'datagram';
    const pools = [this.#seeds.outsiders(), silent.map(({ addr }) => addr), gone.map(({ addr }) => addr)];
    for (const addr of new Set(pools.map((pool) => choose(runtime.random, pool))))
      if (addr) antiEntropy.offer({ via, addr }, ANYONE);
  }
}

function summarise(problems: readonly string[]): string {
  const more = problems.length > PROBLEMS_NAMED ? [`and ${problems.length - PROBLEMS_NAMED} more`] : [];
  return [...problems.slice(0, PROBLEMS_NAMED), ...more].join('; ');
}
