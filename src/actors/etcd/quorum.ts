import { setTimeout as sleep } from 'node:timers/promises';
import type { EtcdConfig } from '../../config/quorum.js';
import { ForgeError } from '../../protocol/errors.js';
import { Directory, type ViewUpdate } from '../../protocol/quorum/directory.js';
import { stamp } from '../../protocol/quorum/fencing.js';
import type { QuorumCommand, QuorumStatus } from '../../protocol/quorum/io.js';
import { KnownRoster } from '../../protocol/quorum/known-roster.js';
import type { LeaseCall, Result } from '../../protocol/quorum/messages.js';
import { evictionPause } from '../../protocol/quorum/roster-policy.js';
import { ALONE_MS } from '../../protocol/quorum/settings.js';
import { quote } from '../../protocol/text.js';
import { Throttle } from '../../protocol/throttle.js';
import { leaseClockMs } from '../lease-clock.js';
import type { QuorumReport } from '../quorum-actor.js';
import { Gateway } from './gateway.js';
import { Keeper } from './keeper.js';
import { type Item, Keyspace } from './keyspace.js';
import { KEYS, keyUnder, type Origin, type Tenant } from './layout.js';
import { EtcdLeases } from './leases.js';
import { Mirror } from './mirror.js';
import { EtcdRoster } from './roster.js';

const REVIEW_INTERVAL_MS = 500;
/** Changes that come together are reviewed together. */
const GATHER_MS = 10;
const PUT_OFF_MS = 100;
/** How long after hearing from a node with embedded voters it is taken to be there still. */
const RIVAL_MEMORY_MS = 30_000;

/** The roster and leases on etcd, behind the same commands and events as embedded voters. */
export class EtcdQuorum {
  readonly #id: string;
  readonly #config: EtcdConfig;
  readonly #report: (report: QuorumReport) => void;
  readonly #directory = new Directory();
  readonly #known = new KnownRoster((event) => this.#report({ type: 'emit', event }));
  readonly #startedAtMs = leaseClockMs();
  readonly #keyspace: Keyspace;
  readonly #mirror: Mirror;
  readonly #leases: EtcdLeases;
  readonly #roster: EtcdRoster;
  readonly #keeper: Keeper;
  #announced = { leader: null as string | null, term: 0 };
  #rival = { id: '', atMs: Number.NEGATIVE_INFINITY };
  readonly #warnings = new Throttle();
  #isRetired = false;
  #gathering: NodeJS.Timeout | undefined;

  constructor(cluster: string, id: string, config: EtcdConfig, report: (report: QuorumReport) => void) {
    const keyspace = new Keyspace(new Gateway(config), cluster, () => this.#mirror.disown());
    const changed = (): void => this.#reviewSoon();
    this.#id = id;
    this.#config = config;
    this.#report = report;
    this.#keyspace = keyspace;
    this.#mirror = new Mirror(keyspace, config, () => this.#mirrorChanged());
    this.#leases = new EtcdLeases(keyspace, id);
    this.#roster = new EtcdRoster(keyspace, this.#directory);
    const send = async (call: LeaseCall): Promise<Result> => this.#leases.serve(call, KEYS.keeper, this.#origin, []);
    this.#keeper = new Keeper({
      config,
      directory: this.#directory,
      mirror: this.#mirror,
      roster: this.#roster,
      send,
      changed,
    });
    void this.#mirror.run();
    setInterval(changed, REVIEW_INTERVAL_MS);
  }

  viewChanged(update: ViewUpdate): void {
    this.#directory.update(update, leaseClockMs());
    this.#reviewSoon();
  }

  /** Only a node with embedded voters sends quorum messages, and its leases would know nothing of ours. */
  heardRival(id: string): void {
    if (leaseClockMs() - this.#rival.atMs < RIVAL_MEMORY_MS / 6) return;
    this.#rival = { id, atMs: leaseClockMs() };
    // If it fails, the rival is heard again.
    void this.#keyspace
      .expiring(KEYS.rival, id, RIVAL_MEMORY_MS)
      .then((write) => this.#keyspace.transact([], [write]))
      .catch(() => undefined);
  }

  async obey(command: QuorumCommand): Promise<unknown> {
    switch (command.type) {
      case 'status':
        return this.#status();
      case 'roster':
        return this.#known.describe();
      case 'acquire':
      case 'renew':
      case 'release':
        return this.#serveLease(command);
      case 'listLeases':
        return { type: 'leases', leases: command.after ? [] : await this.#leases.list() } satisfies Result;
      case 'evict':
        return this.#roster.evict(command.id);
      case 'leaveRoster':
        return this.#roster.leave(this.#id);
      case 'retire':
        this.#isRetired = true;
        return this.#keeper.resign();
      default:
        throw new ForgeError(
          'NOT_SUPPORTED',
          'That is only for embedded voters, and this quorum is on etcd. Use etcdctl to manage its members.',
        );
    }
  }

  get #origin(): Item<Origin> {
    const origin = this.#mirror.get<Origin>(KEYS.origin);
    if (origin) return origin;
    throw new ForgeError(
      'NO_QUORUM',
      this.#mirror.problem ?? 'This cluster’s keys have just gone from etcd. Try again.',
    );
  }

  get #isAwake(): boolean {
    return this.#directory.hasJoined || leaseClockMs() - this.#startedAtMs >= ALONE_MS;
  }

  get #rivalProblem(): string | undefined {
    const isHeard = leaseClockMs() - this.#rival.atMs < RIVAL_MEMORY_MS;
    const id = isHeard ? this.#rival.id : this.#mirror.get<string>(KEYS.rival)?.value;
    if (id === undefined) return undefined;
    return `${quote(id)} uses embedded voters, so nothing is granted or renewed on etcd. Give every node the same "quorum".`;
  }

  async #serveLease(call: LeaseCall): Promise<Result> {
    const rivalProblem = call.type !== 'release' && this.#rivalProblem;
    if (rivalProblem) throw new ForgeError('NO_QUORUM', rivalProblem);
    const mustWait = !this.#isAwake || this.#directory.isCordoned(this.#id) || this.#mirror.get(KEYS.embargo);
    if (call.type === 'acquire' && mustWait) return sleep(PUT_OFF_MS, { type: 'notHeld' });
    return this.#leases.serve(call, keyUnder(KEYS.leases, call.name), this.#origin, [
      { key: KEYS.embargo, created: 0 },
    ]);
  }

  #status(): QuorumStatus {
    const { problem } = this.#mirror;
    const embargo =
      this.#mirror.get(KEYS.embargo) &&
      `In a new generation no lease is granted for ${this.#config.maxLeaseTtlMs} ms. Wait for that.`;
    return {
      role: this.#keeper.isInOffice && !problem ? 'leader' : 'member',
      ...this.#announced,
      voters: [],
      quorate: !problem,
      generation: this.#mirror.get<Origin>(KEYS.origin)?.value.generation ?? this.#config.generation,
      problems: [problem, this.#rivalProblem, evictionPause(this.#known.members, this.#directory), embargo].filter(
        (text) => typeof text === 'string',
      ),
    };
  }

  #mirrorChanged(): void {
    const mirror = this.#mirror;
    const origin = mirror.get<Origin>(KEYS.origin)?.value;
    const epoch = mirror.get(KEYS.epoch)?.modified;
    const keeper = mirror.get<Tenant>(KEYS.keeper);
    if (origin) this.#report({ type: 'tokenSource', generation: origin.generation, origin: mirror.nameOf(origin) });
    if (origin && epoch) this.#known.learn(stamp(origin.generation, epoch), mirror.namesUnder(KEYS.roster));

    const leader = (!mirror.problem && keeper?.value.holder) || null;
    const term = keeper?.created ?? this.#announced.term;
    if (leader !== this.#announced.leader || (leader && term !== this.#announced.term)) {
      this.#announced = { leader, term };
      this.#report({ type: 'emit', event: { event: 'leader', leader, term } });
    }
    if (mirror.problem && this.#warnings.admits('ETCD_UNAVAILABLE', leaseClockMs())) {
      this.#report({ type: 'emit', event: { event: 'warning', code: 'ETCD_UNAVAILABLE', message: mirror.problem } });
    }
    this.#reviewSoon();
  }

  #reviewSoon(): void {
    this.#gathering ??= setTimeout(() => {
      const directory = this.#directory;
      const shouldYield = directory.isCordoned(this.#id) && directory.alive().some((id) => !directory.isCordoned(id));
      this.#gathering = undefined;
      this.#keeper.review(this.#isAwake && !this.#isRetired && !shouldYield);
    }, GATHER_MS);
  }
}
