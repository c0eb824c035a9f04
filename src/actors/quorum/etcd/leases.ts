// A key is created only if it is absent, so a name has one holder in etcd. The holder counts its ttl from before it
// asked, and etcd from when it was asked, so the holder stops first. Revisions only rise, and so do tokens.

import { setTimeout as sleep } from 'node:timers/promises';
import { stamp } from '../../../protocol/core/fencing.js';
import { compareText } from '../../../protocol/core/text.js';
import {
  type Acquire,
  type ClaimId,
  type LeaseInfo,
  NOT_HELD,
  QUEUED,
  type Renew,
  type Verdict,
} from '../../../protocol/leases/operations.js';
import type { Condition, Item, Keyspace } from './keyspace.js';
import { type HolderRecord, KEYS, leaseIdOf, nameUnder, type Origin } from './layout.js';

/** A waiter asks again this often, in case its watch has gone silent. */
const WAIT_MS = 2000;
/** Each is a connection. Further waiters only ask again in their time. */
const MAX_WATCHES = 512;
/** Half the gateway's connections, so that a burst of new claims never holds up a renewal. */
const MAX_ATTEMPTS = 16;
const PUT_OFF_MS_EACH = 5;

const tokenOf = ({ value, created }: Item<HolderRecord>): number => stamp(value.generation, created);

/** A lease is a key on an etcd lease of its own. Its token is the revision that created the key. */
export class EtcdLeases {
  /** By etcd lease. A release that overtook its own grant would leave the lease held by nobody for its ttl. */
  readonly #attempts = new Map<string, Promise<unknown>>();
  /** By etcd lease: the claims that are yet to be told to ask again. */
  readonly #waiting = new Set<string>();
  #watches = 0;
  #putOff = 0;

  constructor(
    private readonly keyspace: Keyspace,
    private readonly holder: string,
    private readonly boot: number,
    private readonly askAgain: (claim: string) => void,
  ) {}

  /** A grant needs `conditions` to hold too. */
  async acquire(terms: Acquire, key: string, origin: Item<Origin>, conditions: readonly Condition[]): Promise<Verdict> {
    const lease = leaseIdOf(this.holder, key, terms.claim);
    if (this.#waiting.has(lease)) return QUEUED;
    if (this.#attempts.size >= MAX_ATTEMPTS) return this.queue(terms, key, this.#askLater());
    const attempt = this.#attempt(terms, key, origin, conditions);
    this.#attempts.set(lease, attempt);
    const result = await attempt.finally(() => this.#attempts.delete(lease));
    return 'takenAt' in result ? this.queue(terms, key, this.#untilDeleted(key, result.takenAt)) : result;
  }

  /** The claim is told to ask again once `wait` is over. */
  queue({ claim }: ClaimId, key: string, wait: Promise<unknown>): Verdict {
    const lease = leaseIdOf(this.holder, key, claim);
    this.#waiting.add(lease);
    void wait.then(() => this.#waiting.delete(lease) && this.askAgain(claim));
    return QUEUED;
  }

  async release({ claim }: ClaimId, key: string): Promise<void> {
    const lease = leaseIdOf(this.holder, key, claim);
    await Promise.allSettled([this.#attempts.get(lease)]);
    await this.keyspace.revoke(lease);
  }

  async list(): Promise<LeaseInfo[]> {
    const { items } = await this.keyspace.read<HolderRecord>(KEYS.leases);
    const leases = items.map((item) => ({
      name: nameUnder(KEYS.leases, item.key),
      holder: item.value.holder,
      token: tokenOf(item),
      ttlMs: item.value.ttlMs,
    }));
    return leases.sort((a, b) => compareText(a.name, b.name));
  }

  async #attempt(
    { claim, ttlMs }: Acquire,
    key: string,
    origin: Item<Origin>,
    conditions: readonly Condition[],
  ): Promise<Verdict | { takenAt: number }> {
    const { items, revision } = await this.keyspace.read<HolderRecord>(key);
    const [held] = items;
    const isRepeat = held && this.#isOwn(held, claim) && held.value.boot === this.boot && held.value.ttlMs === ttlMs;
    if (isRepeat) return this.renew({ claim, token: tokenOf(held) }, key);
    if (held) return { takenAt: revision };

    const { generation } = origin.value;
    const lease = leaseIdOf(this.holder, key, claim);
    const value: HolderRecord = { holder: this.holder, boot: this.boot, claim, ttlMs, generation };
    // After a lost race the etcd lease is there already, and may be at the end of its time.
    if (!(await this.keyspace.grant(lease, ttlMs))) return NOT_HELD;
    const created = await this.keyspace.transact(
      [{ key, created: 0 }, { key: KEYS.origin, modified: origin.modified }, ...conditions],
      [{ put: key, value, lease }],
    );
    return created ? { type: 'held', token: stamp(generation, created) } : NOT_HELD;
  }

  /** A keep-alive goes through no consensus, and a deposed etcd leader may answer it. The read after it needs a majority. */
  async renew({ claim, token }: Pick<Renew, 'claim' | 'token'>, key: string): Promise<Verdict> {
    if (!(await this.keyspace.keepAlive(leaseIdOf(this.holder, key, claim)))) return NOT_HELD;
    const [held] = (await this.keyspace.read<HolderRecord>(key)).items;
    return held && this.#isOwn(held, claim) && tokenOf(held) === token ? { type: 'held', token } : NOT_HELD;
  }

  #isOwn({ value }: Item<HolderRecord>, claim: string): boolean {
    return value.holder === this.holder && value.claim === claim;
  }

  /** The more that are put off, the longer each waits, so they come back at a steady rate. */
  async #askLater(): Promise<void> {
    await sleep(Math.random() * PUT_OFF_MS_EACH * ++this.#putOff);
    this.#putOff--;
  }

  async #untilDeleted(key: string, revision: number): Promise<void> {
    try {
      if (++this.#watches > MAX_WATCHES) return await sleep(WAIT_MS);
      for await (const _ of this.keyspace.watch(key, revision, AbortSignal.timeout(WAIT_MS))) return;
    } catch {
      // Timed out, or broken. Either way the next read tells.
    } finally {
      this.#watches--;
    }
    return sleep(Math.random() * 100);
  }
}
