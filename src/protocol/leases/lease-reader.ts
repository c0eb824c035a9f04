import type { Handlers } from '../core/operations.js';
import { pageFrom } from '../core/paging.js';
import { Subscribers } from '../core/subscribers.js';
import type { Term } from '../core/term.js';
import type { LeaseManager } from './lease-manager.js';
import type { Grant, LeaseTable } from './lease-table.js';
import { type Holders, jobKindOf, type LEASE_READINGS, type LeaseInfo, type LeaseOrigin } from './operations.js';

const MAX_NAMED_WAITERS = 100;
const MAX_PAGE_LEASES = 1000;

/** Says who holds what, for one term. Only a grant that is committed is shown. */
export class LeaseReader {
  readonly handlers: Handlers<typeof LEASE_READINGS, 'leader', LeaseOrigin> = {
    listLeases: ({ after, holder }) => {
      // Sorted once for all the pages of a listing. They lack only what was granted after it began.
      if (after === '' || !this.#sortedNames) this.#sortedNames = [...this.table.grants.keys()].sort();
      const leases: LeaseInfo[] = [];
      for (const name of this.#sortedNames) {
        const grant = name > after && this.#held(name);
        if (!grant || (holder ?? grant.holder) !== grant.holder || grant.traits?.kind === 'seat') continue;
        if (leases.push(this.#describe(grant)) === MAX_PAGE_LEASES) break;
      }
      return { type: 'leases', leases: pageFrom(leases, 0) };
    },
    readLease: ({ name }) => {
      const grant = this.#held(name);
      const waiters = [...this.manager.queue.waitersFor(name)].map(({ origin }) => origin.from);
      return {
        type: 'lease',
        held: grant && { ...this.#describe(grant), sinceMs: grant.atMs },
        waiters: waiters.slice(0, MAX_NAMED_WAITERS),
        waiterCount: waiters.length,
        past: this.table.history.of(name),
      };
    },
    watchLeases: ({ names }, origin) => {
      for (const name of names) this.#watchers.add(name, origin);
      return this.#holdersOf(names);
    },
  };
  readonly #watchers: Subscribers<Holders>;
  /** Watched names whose last change has yet to be committed. */
  readonly #changed = new Set<string>();
  #reviewedAt = 0;
  #sortedNames: string[] | undefined;

  constructor(
    private readonly term: Term<never>,
    private readonly table: LeaseTable,
    private readonly manager: LeaseManager,
  ) {
    this.#watchers = new Subscribers(term);
    manager.leases.listeners.push(({ grant: { name } }) => this.#watchers.has(name) && this.#changed.add(name));
  }

  /** Called at the end of a step. */
  tellWatchers(): void {
    if (this.#changed.size === 0 || this.#reviewedAt === this.term.commitIndex) return;
    this.#reviewedAt = this.term.commitIndex;
    for (const name of this.#changed)
      if (this.#isSettled(name) && this.#changed.delete(name)) this.#watchers.tell(name, this.#holdersOf([name]));
  }

  /** From the log alone, so that a later version never shows an earlier state. */
  #holdersOf(names: readonly string[]): Holders {
    const holders = names.map((name) => {
      const { holder = '', token = 0 } = this.table.grants.get(name) ?? {};
      if (!this.#isSettled(name)) this.#changed.add(name);
      return { name, holder, token };
    });
    return { type: 'holders', version: this.term.version, holders };
  }

  #isSettled(name: string): boolean {
    return this.table.grants.get(name)?.token === this.manager.leases.get(name)?.grant.token;
  }

  #held(name: string): Grant | undefined {
    return this.#isSettled(name) ? this.table.grants.get(name) : undefined;
  }

  #describe({ name, holder, token, ttlMs, traits }: Grant): LeaseInfo {
    const kind = jobKindOf(traits);
    const ending = this.manager.reasonToYield(name);
    return { name, holder, token, ttlMs, ...(kind && { kind }), ...(ending && { ending }) };
  }
}
