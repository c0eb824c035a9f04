import { lookup } from 'node:dns/promises';
import { isIP } from 'node:net';
import { LRUCache } from 'lru-cache';

const FRESH_MS = 2000;
/** Lookups block threads of libuv's pool, which has four and is shared with the host. */
const MAX_OPEN_LOOKUPS = 2;

/** Host names to addresses. A known name answers from the cache while it is looked up anew, so no heartbeat waits for DNS. */
export class Names {
  readonly #cache: LRUCache<string, string[]>;
  readonly #lanes = Array.from({ length: MAX_OPEN_LOOKUPS }, (): Promise<unknown> => Promise.resolve());
  #lookups = 0;

  /** Family 0 is both. */
  constructor(family: 0 | 4 | 6) {
    this.#cache = new LRUCache({
      max: 1024,
      ttl: FRESH_MS,
      ignoreFetchAbort: true,
      fetchMethod: (host, stale = []) => {
        const lane = this.#lookups++ % MAX_OPEN_LOOKUPS;
        const found = (this.#lanes[lane] as Promise<unknown>)
          .then(() => lookup(host, { all: true, family }))
          .then((entries) => entries.map(({ address }) => address))
          .catch(() => stale);
        this.#lanes[lane] = found;
        return found;
      },
    });
  }

  /** Every address that the name has now. None if it has never resolved. */
  async all(host: string): Promise<string[]> {
    return isIP(host) ? [host] : ((await this.#cache.fetch(host)) ?? []);
  }

  /** Calls back at once for an address or a name that is known. */
  first(host: string, use: (ip: string | undefined) => void): void {
    if (isIP(host)) use(host);
    else void this.#cache.fetch(host, { allowStale: true }).then((ips) => use(ips?.[0]));
  }
}
