import { setTimeout as sleep } from 'node:timers/promises';
import type { EtcdConfig } from '../../../config/quorum-settings.js';
import { ForgeError, outcomeOf } from '../../../protocol/core/errors.js';
import { stamp } from '../../../protocol/core/fencing.js';
import type { Received } from '../../../protocol/core/network.js';
import { type AsyncHandlers, handle, type Reply } from '../../../protocol/core/operations.js';
import { DONE, type Done } from '../../../protocol/core/term.js';
import {
  type ClaimId,
  isInSession,
  type LeaseCall,
  type Verdict,
  type Verdicts,
} from '../../../protocol/leases/operations.js';
import { requireLeaseTerms } from '../../../protocol/leases/settings.js';
import { type EtcdReading, EtcdStatus, RIVAL_MEMORY_MS } from '../../../protocol/quorum/etcd-status.js';
import type { Observation } from '../../../protocol/quorum/io.js';
import type { QUORUM_OPERATIONS, QuorumCall } from '../../../protocol/quorum/operations.js';
import { leaseClock } from '../../runtime/clocks.js';
import { type BackEnd, type QuorumHost, type QuorumStart, tellHost } from '../back-end.js';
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
class EtcdActor implements BackEnd {
  readonly #handlers: AsyncHandlers<typeof QUORUM_OPERATIONS, 'quorum' | 'leader'>;
  readonly #cluster: string;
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
    this.#cluster = cluster;
    this.#keyspace = keyspace;
    this.#mirror = new Mirror(keyspace, config, () => this.#mirrorChanged());
    this.#leases = new EtcdLeases(keyspace, id, boot, (claim) => {
      const notice = { type: 'askAgain', claim } as const;
      if (isInSession(claim, this.#keeper.claims.session)) this.#keeper.claims.notify(notice);
      else tellHost(host, { type: 'leaseNotice', notice });
    });
    this.#roster = new EtcdRoster(keyspace, view);
    const send = (call: LeaseCall, reply: Reply): void => void outcomeOf(() => this.#serveKeeper(call)).then(reply);
    this.#keeper = new Keeper({ config, view, mirror: this.#mirror, roster: this.#roster, send, changed });
    this.#handlers = {
      quorumStatus: () => this.#status.describe(this.#keeper.isElected, leaseClock.nowMs),
      roster: () => this.#status.roster.describe(),
      acquire: ({ claims }) =>
        verdictsOn(claims, async (terms) => {
          requireLeaseTerms(terms, config.maxLeaseTtlMs);
          if (!this.#status.admits({ type: 'acquire' }, leaseClock.nowMs))
            return this.#leases.queue(terms, keyOf(terms), sleep(PUT_OFF_MS));
          return this.#leases.acquire(terms, keyOf(terms), this.#origin, [{ key: KEYS.embargo, created: 0 }]);
        }),
      renew: ({ claims }) => {
        this.#status.admits({ type: 'renew' }, leaseClock.nowMs);
        return verdictsOn(claims, (claim) => this.#leases.renew(claim, keyOf(claim)));
      },
      release: ({ claims }) => Promise.all(claims.map((id) => this.#leases.release(id, keyOf(id)))).then(() => DONE),
      releaseSession: onlyForVoters,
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

  receive({ message }: Received<unknown>): void {
    this.#heardRival(message.cluster, message.from);
  }

  observe(observation: Observation): void {
    if (observation.type === 'outdatedPeer') this.#heardRival(observation.cluster, observation.id);
    if (observation.type !== 'view') return;
    this.#status.view.update(observation.update, leaseClock.nowMs);
    this.#reviewSoon();
  }

  /** Only a node with embedded voters sends quorum messages. */
  #heardRival(cluster: string, id: string): void {
    if (cluster !== this.#cluster || !this.#status.heardRival(id, leaseClock.nowMs)) return;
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

  #serveKeeper(call: LeaseCall): Promise<Verdicts | Done> {
    const leases = this.#leases;
    if (call.type === 'renew') return verdictsOn(call.claims, (claim) => leases.renew(claim, KEYS.keeper));
    if (call.type === 'release')
      return Promise.all(call.claims.map((id) => leases.release(id, KEYS.keeper))).then(() => DONE);
    return verdictsOn(call.claims, (terms) => leases.acquire(terms, KEYS.keeper, this.#origin, []));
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

const keyOf = ({ name }: ClaimId): string => keyUnder(KEYS.leases, name);

async function verdictsOn<Claim>(
  claims: readonly Claim[],
  judge: (claim: Claim) => Promise<Verdict>,
): Promise<Verdicts> {
  const outcomes = await Promise.all(claims.map((claim) => outcomeOf(() => judge(claim))));
  const verdicts = outcomes.map(
    (each): Verdict => ('value' in each ? each.value : { type: 'failed', ...each.failure }),
  );
  return { type: 'verdicts', verdicts };
}

function onlyForVoters(): never {
  const message = 'That is only for embedded voters, and this quorum is on etcd. Use etcdctl to manage its members.';
  throw new ForgeError('NOT_SUPPORTED', message);
}

export default (options: QuorumStart<EtcdConfig>, host: QuorumHost): EtcdActor => new EtcdActor(options, host);
