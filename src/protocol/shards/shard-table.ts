/** Makes a group, or sets how long its balance waits. A count of zero drops it. */
export interface GroupCommand {
  readonly type: 'group';
  readonly name: string;
  readonly count: number;
  /** The token of the entry that made it. */
  readonly epoch: number;
  readonly balanceAfterMs: number;
}

/** Where some shards are. */
export interface Place {
  readonly type: 'place';
  readonly group: string;
  /** The token of this entry. */
  readonly version: number;
  /** The token of their owner's seat, and its member. Zero and empty if they have no owner. */
  readonly seat: number;
  readonly holder: string;
  /** Their fencing token: the version of the entry that gave them to that seat. */
  readonly token: number;
  /** Their owner has been asked to yield them. */
  readonly isMoving: boolean;
  readonly shards: readonly number[];
}

export type ShardCommand = GroupCommand | Place;

export const SHARD_COMMANDS: Record<ShardCommand['type'], number> = { group: 0, place: 0 };

/** One group's shards, in the log or in a process's copy of it. */
export class Placement {
  /** By shard: the last entry that named it. */
  readonly places: (Place | undefined)[];
  version: number;

  constructor(
    readonly count: number,
    readonly epoch: number,
  ) {
    this.places = new Array(count).fill(undefined);
    this.version = epoch;
  }

  apply(place: Place): void {
    for (const shard of place.shards) this.places[shard] = place;
    this.version = place.version;
  }

  /** The entries after that version, in order, each with the shards that no later one has named. */
  since(version: number): Place[] {
    if (version >= this.version) return [];
    const later = [...new Set(this.places)].filter((place): place is Place => (place?.version ?? 0) > version);
    return later
      .sort((a, b) => a.version - b.version)
      .map((place) => ({ ...place, shards: place.shards.filter((shard) => this.places[shard] === place) }));
  }
}

/** The groups, and who owns each shard. An owner has its shards only for as long as it has its seat, which is a lease. */
export class ShardTable {
  readonly groups = new Map<string, { readonly terms: GroupCommand; readonly placement: Placement }>();

  apply(command: ShardCommand): void {
    if (command.type === 'place') return void this.groups.get(command.group)?.placement.apply(command);
    const { name, count, epoch } = command;
    const placement = this.groups.get(name)?.placement ?? new Placement(count, epoch);
    if (count > 0) this.groups.set(name, { terms: command, placement });
    else this.groups.delete(name);
  }

  snapshot(): ShardCommand[] {
    return [...this.groups.values()].flatMap(({ terms, placement }) => [terms, ...placement.since(0)]);
  }
}
