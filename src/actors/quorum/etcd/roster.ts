import { ForgeError } from '../../../protocol/core/errors.js';
import type { ViewReplica } from '../../../protocol/membership/view/feed.js';
import { DEPARTURE_MS, type RosterEdit, requireEvictable } from '../../../protocol/roster/policy.js';
import type { Condition, Keyspace, Write } from './keyspace.js';
import { KEYS, keyUnder } from './layout.js';

/** By default etcd takes 128 operations in a transaction. */
export const IDS_PER_EDIT = 100;

/** Writes to the roster. */
export class EtcdRoster {
  constructor(
    private readonly keyspace: Keyspace,
    private readonly view: ViewReplica,
  ) {}

  /** Returns the revision that it made, or nothing if a condition failed. */
  edit(
    { admit, evict }: RosterEdit,
    conditions: readonly Condition[],
    more: readonly Write[] = [],
  ): Promise<number | undefined> {
    return this.keyspace.transact(conditions, [
      ...admit.map((id) => ({ put: keyUnder(KEYS.roster, id), value: true })),
      ...evict.map((id) => ({ delete: keyUnder(KEYS.roster, id) })),
      { put: KEYS.epoch, value: true },
      ...more,
    ]);
  }

  async evict(id: string): Promise<void> {
    const [listed] = (await this.keyspace.read(keyUnder(KEYS.roster, id))).items;
    requireEvictable(id, new Set(listed ? [id] : []), this.view);
    await inDoubtIfLost(
      this.edit({ admit: [], evict: [id] }, [{ key: listed?.key as string, created: listed?.created as number }]),
    );
  }

  async leave(id: string): Promise<void> {
    const departure = await this.keyspace.expiring(keyUnder(KEYS.departed, id), true, DEPARTURE_MS);
    await inDoubtIfLost(this.edit({ admit: [], evict: [id] }, [], [departure]));
  }
}

/** etcd answered just before, so this write may have reached it. */
function inDoubtIfLost<Result>(write: Promise<Result>): Promise<Result> {
  return write.catch(({ message }: Error) => {
    throw new ForgeError('OUTCOME_UNKNOWN', `The outcome is unknown: check "forge-cli roster ls" later. ${message}`);
  });
}
