import type { EtcdConfig } from '../../../config/quorum-settings.js';
import type { Reply } from '../../../protocol/core/operations.js';
import type { LeaseCall } from '../../../protocol/leases/operations.js';
import type { ViewReplica } from '../../../protocol/membership/view/feed.js';
import { RosterPolicy } from '../../../protocol/roster/policy.js';
import { type Claim, Claims } from '../../claims.js';
import { leaseClock } from '../../runtime/clocks.js';
import { type HolderRecord, KEYS, keyUnder } from './layout.js';
import type { Mirror } from './mirror.js';
import { type EtcdRoster, IDS_PER_EDIT } from './roster.js';

/** In election timeouts. It outlasts an election in etcd. */
const TERM = 4;

export interface KeeperComponents {
  readonly config: EtcdConfig;
  readonly view: ViewReplica;
  readonly mirror: Mirror;
  readonly roster: EtcdRoster;
  send(call: LeaseCall, reply: Reply): void;
  changed(): void;
}

/** Campaigns to keep the roster when nobody does, and keeps it while elected. */
export class Keeper {
  readonly claims: Claims;
  #claim: Claim | undefined;
  #policy: RosterPolicy | undefined;
  #departures = new Map<string, number | undefined>();
  #isWriting = false;

  constructor(private readonly components: KeeperComponents) {
    this.claims = new Claims({ ...components.config, maxLeaseTtlMs: Infinity }, components.send);
  }

  get isElected(): boolean {
    return (this.#claim?.remainingMs() ?? 0) > 0;
  }

  review(mayHold: boolean): void {
    const { mirror } = this.components;
    const sitting = mirror.get<HolderRecord>(KEYS.keeper);
    const hasLostRace = sitting && !this.isElected && sitting.value.claim !== this.#claim?.id;
    if (!mayHold || hasLostRace) void this.resign();
    else if (!this.#claim && !sitting && !mirror.problem) this.#campaignFor();
    else if (this.isElected && sitting && sitting.value.claim === this.#claim?.id) this.#keepRoster(sitting.created);
  }

  async resign(): Promise<void> {
    await this.#claim?.release();
  }

  #campaignFor(): void {
    const { config, view, changed } = this.components;
    const claim = this.claims.open('keeper', { ttlMs: TERM * config.electionTimeoutMs });
    this.#claim = claim;
    claim.granted.then(
      () => {
        this.#policy = new RosterPolicy(view, config.evictAfterMs, leaseClock.nowMs);
        this.#departures.clear();
        changed();
      },
      () => undefined,
    );
    void claim.closed.then(() => {
      this.#claim = undefined;
    });
  }

  /** Fenced twice: by its own election, and by the epoch that the edit was worked out from. */
  #keepRoster(elected: number): void {
    const { mirror, roster } = this.components;
    const nowMs = leaseClock.nowMs;
    const departures = new Map(
      mirror.namesUnder(KEYS.departed).map((id) => [id, mirror.get(keyUnder(KEYS.departed, id))?.modified]),
    );
    for (const [id, modified] of departures)
      if (this.#departures.get(id) !== modified) this.#policy?.departed(id, nowMs);
    this.#departures = departures;

    const edit = this.#isWriting
      ? undefined
      : this.#policy?.nextEdit(new Set(mirror.namesUnder(KEYS.roster)), IDS_PER_EDIT, nowMs);
    if (!edit) return;
    this.#isWriting = true;
    const conditions = [
      { key: KEYS.keeper, created: elected },
      { key: KEYS.epoch, modified: mirror.get(KEYS.epoch)?.modified ?? 0 },
    ];
    // If it fails, the next review works it out again.
    void roster
      .edit(edit, conditions)
      .catch(() => undefined)
      .then(() => {
        this.#isWriting = false;
      });
  }
}
