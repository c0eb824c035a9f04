import type { Gateway } from './gateway.js';

/** Format 1 has its generation and its format under this key, so a released node finds the head there, and stops. */
export const HEAD = 'state/origin';

/** Padded, so that the keys sort as their numbers do. */
export const recordKey = (key: number): string => `log/${String(key).padStart(16, '0')}`;

/** One key, or all from the first and before the second. */
export type Span = readonly [from: string, before?: string];
export type Write = { readonly put: string; readonly text: string } | { readonly drop: Span };

export interface Listing {
  readonly items: readonly { readonly key: string; readonly text: string; readonly created: number }[];
  readonly revision: number;
}

/** As the gateway sends it: keys and values in base64, 64-bit integers as strings, and no field that is empty. */
interface RangeAnswer {
  readonly header: { readonly revision: string };
  readonly kvs?: readonly { readonly key: string; readonly value?: string; readonly create_revision: string }[];
}

/** In election timeouts. A whole log may be megabytes. */
const RANGE_TIMEOUTS = 5;

const base64 = (text: string): string => Buffer.from(text).toString('base64');
const utf8 = (encoded: string): string => Buffer.from(encoded, 'base64').toString();

/** One cluster's keys in etcd. */
export class Keyspace {
  readonly #prefix: string;

  constructor(
    private readonly gateway: Gateway,
    cluster: string,
  ) {
    this.#prefix = `/forge-cluster/${encodeURIComponent(cluster)}/`;
  }

  /** Linearizable. */
  async read(span: Span): Promise<Listing> {
    const timeouts = span[1] ? RANGE_TIMEOUTS : 1;
    const { header, kvs = [] } = await this.gateway.call<RangeAnswer>('kv/range', this.#range(span), timeouts);
    const items = kvs.map(({ key, value = '', create_revision }) => ({
      key: utf8(key).slice(this.#prefix.length),
      text: utf8(value),
      created: Number(create_revision),
    }));
    return { items, revision: Number(header.revision) };
  }

  /** Makes all of these writes if the head is as expected, and otherwise none. */
  async writeIf(expected: string | undefined, writes: readonly Write[]): Promise<boolean> {
    const condition = expected
      ? { target: 'VALUE', value: base64(expected) }
      : { target: 'CREATE', create_revision: 0 };
    const success = writes.map((write) =>
      'put' in write
        ? { request_put: { ...this.#range([write.put]), value: base64(write.text) } }
        : { request_delete_range: this.#range(write.drop) },
    );
    const compare = [{ ...this.#range([HEAD]), ...condition }];
    return (await this.gateway.call<{ succeeded?: boolean }>('kv/txn', { compare, success })).succeeded === true;
  }

  #range([from, before]: Span): { key: string; range_end?: string } {
    return { key: base64(this.#prefix + from), range_end: before && base64(this.#prefix + before) };
  }
}
