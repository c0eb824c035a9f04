import { randomUUID } from 'node:crypto';
import { ForgeError } from '../../../protocol/core/errors.js';
import { quote } from '../../../protocol/core/text.js';
import { type Gateway, GRPC, hasCode } from './gateway.js';
import { leaseIdOf } from './layout.js';

const PAGE_KEYS = 500;

/** As the gateway sends them: keys and values in base64, 64-bit integers as strings, and no field that is zero. */
interface WireKeyValue {
  readonly key: string;
  readonly value?: string;
  readonly create_revision?: string;
  readonly mod_revision?: string;
}

interface Header {
  readonly cluster_id: string;
  readonly revision: string;
}

interface RangeAnswer {
  readonly header: Header;
  readonly kvs?: readonly WireKeyValue[];
  readonly more?: boolean;
}

interface WatchAnswer {
  readonly canceled?: boolean;
  readonly events?: readonly { readonly type?: 'DELETE'; readonly kv: WireKeyValue }[];
}

export interface Item<Value = unknown> {
  readonly key: string;
  /** Missing in the event of a deletion. */
  readonly value: Value;
  readonly created: number;
  readonly modified: number;
}

export interface Listing<Value = unknown> {
  readonly items: readonly Item<Value>[];
  readonly revision: number;
  readonly clusterId: string;
}

/** A key that does not exist has revision zero. */
export type Condition = { readonly key: string } & ({ readonly created: number } | { readonly modified: number });
export type Write =
  { readonly put: string; readonly value: unknown; readonly lease?: string } | { readonly delete: string };

const base64 = (text: string): string => Buffer.from(text).toString('base64');
const utf8 = (encoded: string): string => Buffer.from(encoded, 'base64').toString();

/** One cluster's keys in etcd, with JSON values. A key that ends in a slash stands for all those under it. */
export class Keyspace {
  readonly #prefix: string;
  #latestRevision = 0;

  /** `onRewind` is called when etcd's revision is found to have fallen, as it does when a backup is restored. */
  constructor(
    private readonly gateway: Gateway,
    cluster: string,
    private readonly onRewind: () => void,
  ) {
    this.#prefix = `/forge-cluster/${encodeURIComponent(cluster)}/`;
  }

  /** Linearizable. The later pages are read at the first one's revision, so together they are one moment. */
  async read<Value>(key: string): Promise<Listing<Value>> {
    const items: Item<Value>[] = [];
    let query: object = { ...this.#span(key), limit: PAGE_KEYS };
    for (let first: Header | undefined; ; ) {
      const page = await this.#unless(GRPC.outOfRange, this.#call<RangeAnswer>('kv/range', query));
      if (!page) throw new ForgeError('NO_QUORUM', 'etcd was compacted during a read. Try again.');
      const { header, kvs = [], more } = page;
      first ??= header;
      items.push(...kvs.map((kv) => this.#item<Value>(kv)));
      if (!more) return { items, revision: Number(first.revision), clusterId: first.cluster_id };
      query = { ...query, key: base64(`${this.#prefix}${items.at(-1)?.key}\0`), revision: first.revision };
    }
  }

  /** Returns the revision that it made, or nothing if a condition failed. */
  async transact(conditions: readonly Condition[], writes: readonly Write[]): Promise<number | undefined> {
    const compare = conditions.map((condition) => ({
      ...this.#span(condition.key),
      ...('created' in condition
        ? { target: 'CREATE', create_revision: condition.created }
        : { target: 'MOD', mod_revision: condition.modified }),
    }));
    const success = writes.map((write) =>
      'put' in write
        ? { request_put: { ...this.#span(write.put), value: base64(JSON.stringify(write.value)), lease: write.lease } }
        : { request_delete_range: this.#span(write.delete) },
    );
    // A lease that has just run out fails the whole transaction.
    const transaction = this.#call<{ header: Header; succeeded?: boolean }>('kv/txn', { compare, success });
    const answer = await this.#unless(GRPC.notFound, transaction);
    return answer?.succeeded ? Number(answer.header.revision) : undefined;
  }

  /** The changes after a revision. It ends if that revision has been compacted, and the caller must read again. */
  async *watch(key: string, afterRevision: number, signal: AbortSignal): AsyncGenerator<Item[]> {
    const body = { create_request: { ...this.#span(key), start_revision: afterRevision + 1 } };
    for await (const { canceled, events } of this.gateway.stream<WatchAnswer>('watch', body, signal)) {
      if (canceled) return;
      if (events) yield events.map(({ kv }) => this.#item(kv));
    }
  }

  /** Starts an etcd lease, or restarts its time. etcd counts whole seconds, and raises a TTL that is under its own least. */
  async grant(id: string, ttlMs: number): Promise<boolean> {
    const granting = this.gateway.call('lease/grant', { ID: id, TTL: Math.ceil(ttlMs / 1000) });
    return (await this.#unless(GRPC.failedPrecondition, granting)) !== undefined || this.keepAlive(id);
  }

  /** A write of a key that goes by itself, after at least this long. */
  async expiring(key: string, value: unknown, ttlMs: number): Promise<Write> {
    const lease = leaseIdOf(randomUUID(), key, '');
    await this.grant(lease, ttlMs);
    return { put: key, value, lease };
  }

  /** For a lease that has run out, etcd answers with no TTL rather than an error. */
  async keepAlive(id: string): Promise<boolean> {
    const renewing = this.gateway.call<{ TTL?: string }>('lease/keepalive', { ID: id });
    return Number((await this.#unless(GRPC.notFound, renewing))?.TTL) > 0;
  }

  /** Its keys go with it. */
  async revoke(id: string): Promise<void> {
    await this.#unless(GRPC.notFound, this.gateway.call('lease/revoke', { ID: id }));
  }

  /** For linearizable calls: each must see at least what had been answered before it was sent. */
  async #call<Answer extends { header: Header }>(path: string, body: object): Promise<Answer> {
    const floor = this.#latestRevision;
    const answer = await this.gateway.call<Answer>(path, body);
    const revision = Number(answer.header.revision);
    this.#latestRevision = revision < floor ? revision : Math.max(revision, this.#latestRevision);
    if (revision < floor) this.onRewind();
    return answer;
  }

  #unless<Result>(code: number, call: Promise<Result>): Promise<Result | undefined> {
    return call.catch((error) => {
      if (hasCode(error, code)) return undefined;
      throw error;
    });
  }

  #span(key: string): { key: string; range_end?: string } {
    const full = this.#prefix + key;
    // "0" is the character after "/".
    return { key: base64(full), ...(key.endsWith('/') && { range_end: base64(`${full.slice(0, -1)}0`) }) };
  }

  #item<Value>({ key, value, create_revision = '0', mod_revision = '0' }: WireKeyValue): Item<Value> {
    const name = utf8(key).slice(this.#prefix.length);
    const item = { key: name, created: Number(create_revision), modified: Number(mod_revision) };
    try {
      return { ...item, value: value === undefined ? undefined : JSON.parse(utf8(value)) };
    } catch {
      throw new ForgeError('STATE_DAMAGED', `The key ${quote(utf8(key))} in etcd does not hold JSON. Delete it.`);
    }
  }
}
