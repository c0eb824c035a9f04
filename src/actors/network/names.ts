import { isIP, type LookupFunction } from 'node:net';
import { LRUCache } from 'lru-cache';
import { type Family, lookUp } from './lookup.js';

const FRESH_MS = 2000;

/** Host names to addresses. A known name answers from the cache while it is looked up anew, so no heartbeat waits for DNS. */
export class Names {
  readonly #cache: LRUCache<string, string[]>;

  constructor(family: Family) {
    this.#cache = new LRUCache({
      max: 1024,
      ttl: FRESH_MS,
      ignoreFetchAbort: true,
      fetchMethod: (host, stale = []) => lookUp(host, family).catch(() => stale),
    });
  }

  /** Every address that the name has now. None if it has never resolved. */
  async all(host: string): Promise<string[]> {
    return isIP(host) ? [host] : ((await this.#cache.fetch(host)) ?? []);
  }

  /** Calls back at once for an address or a name that is known. */
  first(host: string, use: (ip: string | undefined) => void): void {
    if (isIP(host)) use(host);
    else void this.#known(host).then((ips) => use(ips[0]));
  }

  /** For the `lookup` option of a socket or an HTTP agent. */
  readonly lookup: LookupFunction = (host, { all }, done) => {
    void this.#known(host).then((ips) => {
      const entries = ips.map((address) => ({ address, family: isIP(address) }));
      const [first] = entries;
      if (!first) done(new Error(`${host} does not resolve`), []);
      else done(null, all ? entries : first.address, first.family);
    });
  };

  async #known(host: string): Promise<string[]> {
    return (await this.#cache.fetch(host, { allowStale: true })) ?? [];
  }
}
