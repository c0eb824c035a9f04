import { setTimeout as sleep } from 'node:timers/promises';
import type { EtcdConfig } from '../../../config/quorum-settings.js';
import { ForgeError } from '../../../protocol/core/errors.js';
import { stamp } from '../../../protocol/core/fencing.js';
import type { Identity } from '../../../protocol/core/runtime.js';
import type { ViewUpdate } from '../../../protocol/membership/view/feed.js';
import { type EtcdReading, EtcdStatus, RIVAL_MEMORY_MS } from '../../../protocol/quorum/etcd-status.js';
import type { QuorumCommand } from '../../../protocol/quorum/io.js';
import type { LeaseCall, Result } from '../../../protocol/quorum/messages.js';
import { leaseClockMs } from '../../runtime/clocks.js';
import type { QuorumReport } from '../options.js';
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

/** The roster and leases on etcd, behind the same commands and events as embedded voters. */
export class EtcdQuorum {
  readonly #id: string;
  readonly #report: (report: QuorumReport) => void;
  readonly #status: EtcdStatus;
  readonly #keyspace: Keyspace;
  readonly #mirror: Mirror;
  readonly #leases: EtcdLeases;
  readonly #roster: EtcdRoster;
  readonly #keeper: Keeper;
  #gathering: NodeJS.Timeout | undefined;

  constructor({ cluster, id, boot }: Identity, config: EtcdConfig, report: (report: QuorumReport) => void) {
    const keyspace = new Keyspace(new Gateway(config), cluster, () => this.#mirror.disown());
    const changed = (): void => this.#reviewSoon();
    this.#id = id;
    this.#status = new EtcdStatus(id, config, (event) => report({ type: 'emit', event }), leaseClockMs());
    const { view } = this.#status;
    this.#report = report;
    this.#keyspace = keyspace;
    this.#mirror = new Mirror(keyspace, config, () => this.#mirrorChanged());
    this.#leases = new EtcdLeases(keyspace, id, boot);
    this.#roster = new EtcdRoster(keyspace, view);
    const send = async (call: LeaseCall): Promise<Result> => this.#leases.serve(call, KEYS.keeper, this.#origin, []);
    this.#keeper = new Keeper({ config, view, mirror: this.#mirror, roster: this.#roster, send, changed });
    void this.#mirror.run();
    setInterval(changed, REVIEW_INTERVAL_MS);
  }

  viewChanged(update: ViewUpdate): void {
    this.#status.view.update(update, leaseClockMs());
    this.#reviewSoon();
  }

  /** Only a node with embedded voters sends quorum messages. */
  heardRival(id: string): void {
    if (!this.#status.heardRival(id, leaseClockMs())) return;
    // If it fails, the rival is heard again.
    void this.#keyspace
      .expiring(KEYS.rival, id, RIVAL_MEMORY_MS)
      .then((write) => this.#keyspace.transact([], [write]))
      .catch(() => undefined);
  }

  async obey(command: QuorumCommand): Promise<unknown> {
    switch (command.type) {
      case 'status':
        return this.#status.describe(this.#keeper.isElected, leaseClockMs());
      case 'roster':
        return this.#status.roster.describe();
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
        this.#status.retire();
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

  async #serveLease(call: LeaseCall): Promise<Result> {
    if (!this.#status.admits(call, leaseClockMs())) return sleep(PUT_OFF_MS, { type: 'notHeld' });
    return this.#leases.serve(call, keyUnder(KEYS.leases, call.name), this.#origin, [
      { key: KEYS.embargo, created: 0 },
    ]);
  }

  #mirrorChanged(): void {
    const mirror = this.#mirror;
    const origin = mirror.get<Origin>(KEYS.origin)?.value;
    const epoch = mirror.get(KEYS.epoch);
    const keeper = mirror.get<Tenant>(KEYS.keeper);
    const reading: EtcdReading = {
      problem: mirror.problem,
      generation: origin?.generation,
      roster: origin &&
        epoch && { epoch: stamp(origin.generation, epoch.modified), ids: mirror.namesUnder(KEYS.roster) },
      keeper: keeper && { id: keeper.value.holder, term: keeper.created },
      rival: mirror.get<string>(KEYS.rival)?.value,
      isEmbargoed: mirror.get(KEYS.embargo) !== undefined,
    };
    if (origin) this.#report({ type: 'tokenSource', generation: origin.generation, origin: mirror.nameOf(origin) });
    this.#status.read(reading, leaseClockMs());
    this.#reviewSoon();
  }

  #reviewSoon(): void {
    this.#gathering ??= setTimeout(() => {
      this.#gathering = undefined;
      this.#keeper.review(this.#status.mayKeepRoster(leaseClockMs()));
    }, GATHER_MS);
  }
}
