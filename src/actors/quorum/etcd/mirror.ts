import { setTimeout as sleep } from 'node:timers/promises';
import type { EtcdConfig } from '../../../config/quorum-settings.js';
import { messageOf } from '../../../protocol/core/errors.js';
import { bootstrapGeneration } from '../../../protocol/core/fencing.js';
import { backoff, drawId, jitter } from '../../../protocol/core/random.js';
import { NOT_READ_YET } from '../../../protocol/quorum/etcd-status.js';
import { otherFormatError } from '../../../storage/storage-error.js';
import type { Item, Keyspace, Write } from './keyspace.js';
import { FORMAT_VERSION, KEYS, nameUnder, type Origin } from './layout.js';

/** A watch on a member that has vanished stays silent, so a read beside it finds that out. */
const CHECK_INTERVAL_MS = 1500;
const RETRY_BASE_MS = 50;
const RETRY_CAP_MS = 1000;

/** This node's copy of the shared state in etcd: read whole, then kept current by a watch, and read again when that breaks. */
export class Mirror {
  /** Why the copy may be stale, if it may. */
  problem: string | undefined = NOT_READ_YET;
  #items = new Map<string, Item>();
  #clusterId = '';
  #disownedGroup: number | undefined;

  constructor(
    private readonly keyspace: Keyspace,
    private readonly config: EtcdConfig,
    private readonly onChange: () => void,
  ) {}

  /** It differs wherever tokens are not comparable. */
  nameOf({ group }: Origin): string {
    return `etcd ${this.#clusterId} ${group}${group === this.#disownedGroup ? ' restored' : ''}`;
  }

  /** A restored etcd has its old origin, and would give the same tokens again. The next load replaces it, so that every node knows. */
  disown(): void {
    this.#disownedGroup ??= this.get<Origin>(KEYS.origin)?.value.group;
    this.onChange();
  }

  get<Value>(key: string): Item<Value> | undefined {
    return this.#items.get(key) as Item<Value> | undefined;
  }

  namesUnder(folder: string): string[] {
    return [...this.#items.keys()].filter((key) => key.startsWith(folder)).map((key) => nameUnder(folder, key));
  }

  async run(): Promise<never> {
    for (let failures = 0; ; await sleep(backoff(Math.random, failures++, RETRY_BASE_MS, RETRY_CAP_MS))) {
      try {
        const revision = await this.#load();
        const loadedAtMs = performance.now();
        await this.#follow(revision);
        // A watch that always breaks at once must not have the whole state read in a tight loop.
        if (performance.now() - loadedAtMs > RETRY_CAP_MS) failures = 0;
      } catch (error) {
        this.problem = messageOf(error);
        this.onChange();
      }
    }
  }

  async #load(): Promise<number> {
    const { items, revision, clusterId } = await this.keyspace.read(KEYS.state);
    const origin = items.find(({ key }) => key === KEYS.origin) as Item<Origin> | undefined;
    if (origin && origin.value.formatVersion !== FORMAT_VERSION) {
      this.#items.clear();
      throw otherFormatError('This cluster’s state in etcd', origin.value.formatVersion, FORMAT_VERSION);
    }
    if (!origin || origin.value.generation < this.config.generation || origin.value.group === this.#disownedGroup) {
      const least = bootstrapGeneration(this.config.generation, Date.now());
      await this.#bootstrap(Math.max(origin?.value.generation ?? 0, least), origin?.modified ?? 0);
      return this.#load();
    }
    this.#items = new Map(items.map((item) => [item.key, item]));
    this.#clusterId = clusterId;
    this.problem = undefined;
    this.onChange();
    return revision;
  }

  /** A later generation follows one whose leases may still be running elsewhere. */
  async #bootstrap(generation: number, modified: number): Promise<void> {
    const { maxLeaseTtlMs, maxClockDrift } = this.config;
    const origin: Origin = { formatVersion: FORMAT_VERSION, generation, group: drawId(Math.random) };
    const writes: Write[] = [{ put: KEYS.origin, value: origin }];
    if (generation > 0)
      writes.push(await this.keyspace.expiring(KEYS.embargo, true, maxLeaseTtlMs * (1 + 3 * maxClockDrift)));
    await this.keyspace.transact([{ key: KEYS.origin, modified }], writes);
  }

  /** Returns when the watch has ended or gone stale, and throws when etcd cannot be read at all. */
  async #follow(revision: number): Promise<void> {
    const ended = new AbortController();
    const watching = async (): Promise<void> => {
      for await (const changes of this.keyspace.watch(KEYS.state, revision, ended.signal)) {
        for (const item of changes)
          item.value === undefined ? this.#items.delete(item.key) : this.#items.set(item.key, item);
        if (changes.some(({ key }) => key === KEYS.origin)) return;
        this.onChange();
      }
    };
    await Promise.race([watching().catch(() => undefined), this.#untilBehind(ended.signal)]).finally(() =>
      ended.abort(),
    );
  }

  /** Reads in turn each key that the node could be left waiting on, until the copy is found to have missed a change. */
  async #untilBehind(signal: AbortSignal): Promise<void> {
    for (let turn = 0; ; turn++) {
      const keys = [KEYS.keeper, KEYS.epoch, ...[KEYS.embargo, KEYS.rival].filter((key) => this.get(key))];
      const key = keys[turn % keys.length] as string;
      const before = this.get(key)?.modified;
      const [item] = (await this.keyspace.read(key)).items;
      await sleep(jitter(Math.random, CHECK_INTERVAL_MS), undefined, { signal });
      if (item?.modified !== before && this.get(key)?.modified === before) return;
    }
  }
}
