import type { ShardPage } from '../shards/operations.js';
import { Placement } from '../shards/shard-table.js';

/** A process's copy of one group's table. It only goes forward, so no late page brings back a grant that has ended. */
export class ShardFeed {
  /** Nothing while there is no such group. */
  placement: Placement | undefined;
  version = 0;

  /** Calls `changed` for each shard that has, and returns whether there is more to ask for. */
  take({ epoch, count, since, version, places, isLast }: ShardPage, changed: (shard: number) => void): boolean {
    if (version < this.version) return false;
    if (since > this.version) return true;
    if (epoch !== (this.placement?.epoch ?? 0)) {
      for (const shard of this.placement?.places.keys() ?? []) changed(shard);
      this.placement = epoch > 0 ? new Placement(count, epoch) : undefined;
    }
    for (const place of places) {
      if (place.version <= this.version) continue;
      this.placement?.apply(place);
      for (const shard of place.shards) changed(shard);
    }
    this.version = version;
    return !isLast;
  }
}
