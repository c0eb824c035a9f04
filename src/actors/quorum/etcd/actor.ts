import { setTimeout as sleep } from 'node:timers/promises';
import type { EtcdConfig } from '../../../config/quorum-settings.js';
import { ForgeError, outcomeOf } from '../../../protocol/core/errors.js';
import { stamp } from '../../../protocol/core/fencing.js';
import type { Message, Received } from '../../../protocol/core/network.js';
import { type AsyncHandlers, handle, type Reply } from '../../../protocol/core/operations.js';
import { DONE, type Done } from '../../../protocol/core/term.js';
import type { LEASE_OPERATIONS, LeaseCall, LeaseResult } from '../../../protocol/leases/operations.js';
import { requireLeaseTerms } from '../../../protocol/leases/settings.js';
import { NOT_HELD } from '../../../protocol/leases/wait-queue.js';
import type { ViewChanged, ViewUpdate } from '../../../protocol/membership/view/feed.js';
import { type EtcdReading, EtcdStatus, RIVAL_MEMORY_MS } from '../../../protocol/quorum/etcd-status.js';
import type { QUORUM_OPERATIONS, QuorumCall } from '../../../protocol/quorum/operations.js';
import { Channel } from '../../runtime/channel.js';
import { leaseClock, systemClock } from '../../runtime/clocks.js';
import type { Actor, Port } from '../../runtime/platform.js';
import { type QuorumHost, type QuorumStart, tellHost } from '../options.js';
import { Gateway } from './gateway.js';
import { Keeper } from './keeper.js';
import { type Item, Keyspace } from './keyspace.js';
import { type HolderRecord, KEYS, keyUnder, type Origin } from './layout.js';
import { EtcdLeases } from './leases.js';
import { Mirror } from './mirror.js';
import { EtcdRoster } from './roster.js';

const REVIEW_INTERVAL_MS = 500;
/** Changes that come together are reviewed together. */
const GATHER_MS = 10;
const PUT_OFF_MS = 100;

/** The roster and leases on etcd, behind the same operations and events as embedded voters. */
class EtcdActor implements Actor<QuorumCall> {
  readonly #handlers: AsyncHandlers<typeof QUORUM_OPERATIONS, 'quorum' | 'leader'>;
  readonly #membership = new Channel<ViewChanged, never>(systemClock, ({ update }) => this.#viewChanged(update));
  readonly #network: Channel<Received<unknown>, never>;
  readonly #status: EtcdStatus;
  readonly #keyspace: Keyspace;
  readonly #mirror: Mirror;
  readonly #leases: EtcdLeases;
  readonly #roster: EtcdRoster;
  readonly #keeper: Keeper;
  #gathering: NodeJS.Timeout | undefined;

  constructor(
    { cluster, id, boot, config }: QuorumStart<EtcdConfig>,
    private readonly host: QuorumHost,
  ) {
    const keyspace = new Keyspace(new Gateway(config), cluster, () => this.#mirror.disown());
    const changed = (): void => this.#reviewSoon();
    this.#status = new EtcdStatus(id, config, (event) => tellHost(host, { type: 'emit', event }), leaseClock.nowMs);
    const { view } = this.#status;
    this.#network = new Channel(systemClock, ({ message }) => message.cluster === cluster && this.#heardRival(message));
    this.#keyspace = keyspace;
    this.#mirror = new Mirror(keyspace, config, () => this.#mirrorChanged());
    this.#leases = new EtcdLeases(keyspace, id, boot);
    this.#roster = new EtcdRoster(keyspace, view);
    const send = async (call: LeaseCall): Promise<LeaseResult | Done> =>
      this.#leases.serve(call, KEYS.keeper, this.#origin, []);
    this.#keeper = new Keeper({ config, view, mirror: this.#mirror, roster: this.#roster, send, changed });
    this.#handlers = {
      quorumStatus: () => this.#status.describe(this.#keeper.isElected, leaseClock.nowMs),
      roster: () => this.#status.roster.describe(),
      acquire: (input) => {
        requireLeaseTerms(input, config.maxLeaseTtlMs);
        return this.#serveLease({ ...input, type: 'acquire' });
      },
      renew: (input) => this.#serveLease({ ...input, type: 'renew' }),
      release: (input) => this.#serveLease({ ...input, type: 'release' }),
      listLeases: async ({ after }) => ({ type: 'leases', leases: after ? [] : await this.#leases.list() }),
      evict: (input) => this.#roster.evict(input.id).then(() => DONE),
      leaveRoster: () => this.#roster.leave(id).then(() => DONE),
      retire: () => {
        this.#status.retire();
        return this.#keeper.resign();
      },
      transfer: onlyForVoters,
      transferLeadership: onlyForVoters,
      addVoter: onlyForVoters,
      removeVoter: onlyForVoters,
      startRecovery: onlyForVoters,
    };
    void this.#mirror.run();
    setInterval(changed, REVIEW_INTERVAL_MS);
  }

  handle(call: QuorumCall, reply: Reply): void {
    void outcomeOf(() => handle(this.#handlers, call)).then(reply);
  }

  attach(peer: string, port: Port): void {
    (peer === 'network' ? this.#network : this.#membership).attach(port);
  }

  #viewChanged(update: ViewUpdate): void {
    this.#status.view.update(update, leaseClock.nowMs);
    this.#reviewSoon();
  }

  /** Only a node with embedded voters sends quorum messages. */
  #heardRival({ from: id }: Message<unknown>): void {
    if (!this.#status.heardRival(id, leaseClock.nowMs)) return;
    // If it fails, the rival is heard again.
    void this.#keyspace
      .expiring(KEYS.rival, id, RIVAL_MEMORY_MS)
      .then((write) => this.#keyspace.transact([], [write]))
      .catch(() => undefined);
  }

  get #origin(): Item<Origin> {
    const origin = this.#mirror.get<Origin>(KEYS.origin);
    if (origin) return origin;
    const gone = 'This cluster’s keys have just gone from etcd. Try again.';
    throw new ForgeError('NO_QUORUM', this.#mirror.problem ?? gone);
  }

  async #serveLease<Call extends LeaseCall>(call: Call): Promise<(typeof LEASE_OPERATIONS)[Call['type']]['result']> {
    const conditions = [{ key: KEYS.embargo, created: 0 }];
    const result = this.#status.admits(call, leaseClock.nowMs)
      ? this.#leases.serve(call, keyUnder(KEYS.leases, call.name), this.#origin, conditions)
      : sleep(PUT_OFF_MS, NOT_HELD.value);
    return result as Promise<never>;
  }

  #mirrorChanged(): void {
    const mirror = this.#mirror;
    const origin = mirror.get<Origin>(KEYS.origin)?.value;
    const epoch = mirror.get(KEYS.epoch);
    const keeper = mirror.get<HolderRecord>(KEYS.keeper);
    const reading: EtcdReading = {
      problem: mirror.problem,
      generation: origin?.generation,
      roster: origin &&
        epoch && { epoch: stamp(origin.generation, epoch.modified), ids: mirror.namesUnder(KEYS.roster) },
      keeper: keeper && { id: keeper.value.holder, term: keeper.created },
      rival: mirror.get<string>(KEYS.rival)?.value,
      isEmbargoed: mirror.get(KEYS.embargo) !== undefined,
    };
    if (origin)
      tellHost(this.host, { type: 'tokenSource', generation: origin.generation, origin: mirror.nameOf(origin) });
    this.#status.read(reading, leaseClock.nowMs);
    this.#reviewSoon();
  }

  #reviewSoon(): void {
    this.#gathering ??= setTimeout(() => {
      this.#gathering = undefined;
      this.#keeper.review(this.#status.mayKeepRoster(leaseClock.nowMs));
    }, GATHER_MS);
  }
}

function onlyForVoters(): never {
  const message = 'That is only for embedded voters, and this quorum is on etcd. Use etcdctl to manage its members.';
  throw new ForgeError('NOT_SUPPORTED', message);
}

export default (options: QuorumStart<EtcdConfig>, host: QuorumHost): EtcdActor => new EtcdActor(options, host);
