/** One store of one server. A server that loses its disk is no longer this voter. */
export interface Voter {
  readonly id: string;
  readonly store: number;
}

/** Who votes (§6), and the highest level of command that all of them have said that they know. */
export interface Configuration {
  readonly type: 'voters';
  readonly voters: readonly Voter[];
  readonly featureLevel: number;
}

/** What an entry holds: a command for the state machine, or one of Raft's own two. */
export type Change<Command> = Command | Configuration | { readonly type: 'noop' };

export const isConfiguration = <Command>(change: Change<Command>): change is Configuration =>
  (change as Configuration).type === 'voters';

export const isCommand = <Command>(change: Change<Command>): change is Command =>
  !isConfiguration(change) && (change as { type: string }).type !== 'noop';

export interface Entry<Command> {
  readonly term: number;
  readonly change: Change<Command>;
}

/** Stands for every entry up to `index` (§7). */
export interface Snapshot<Command> {
  readonly index: number;
  readonly term: number;
  readonly changes: readonly Change<Command>[];
}

/** Which history a store belongs to. Bootstrapping draws the group at random, and so does each recovery, which also raises the generation. */
export interface Lineage {
  readonly generation: number;
  readonly group: number;
}

/** The persistent state of Figure 2, less the log. The names are those on disk. */
export interface HardState extends Lineage {
  /** Drawn when the store is first written, and again if it is found to have gone back on its word. */
  readonly store: number;
  readonly term: number;
  /** Empty if it has not voted in this term. */
  readonly votedFor: string;
  /** The election timeout that it last promised to wait out, in case a restart shortens the setting. */
  readonly promiseMs: number;
  /** A later generation has been heard of, so this one must never serve again. */
  readonly isSuperseded: boolean;
  /** Its log is from before it took this id. It is kept, as it may be the best one left, until this store is added anew. */
  readonly isDisowned?: boolean;
  /** May lag. It lets a restarted voter apply its log before there is a leader. */
  readonly commit: number;
}

export interface Stored<Command> {
  readonly hard: HardState;
  readonly snapshot: Snapshot<Command>;
  /** Those after the snapshot. */
  readonly entries: readonly Entry<Command>[];
  /** The disk shows that there was a later write than this. */
  readonly isRolledBack?: boolean;
}

/** Made durable whole, or not at all. */
export interface StoreWrite<Command> {
  readonly hard: HardState;
  /** With one, the write holds all that is to be stored. The first after a start or a failure has one. */
  readonly snapshot?: Snapshot<Command>;
  /** `entries` replace all from this index on. */
  readonly firstIndex: number;
  readonly entries: readonly Entry<Command>[];
}

/** What these writes leave. Throws if they leave a gap. */
export function storedBy<Command>(writes: readonly StoreWrite<Command>[]): Stored<Command> {
  const [first, last] = [writes.findLast(({ snapshot }) => snapshot), writes.at(-1)];
  if (!first?.snapshot || !last) throw new Error('its log has no beginning');
  const entries: Entry<Command>[] = [];
  for (const write of writes.slice(writes.indexOf(first))) {
    const offset = write.firstIndex - first.snapshot.index - 1;
    if (offset < 0 || offset > entries.length) throw new Error('its log has a gap');
    entries.length = offset;
    for (const entry of write.entries) entries.push(entry);
  }
  return { hard: last.hard, snapshot: first.snapshot, entries };
}

/** The group of a store that belongs to no history yet. */
export const BLANK = 0;
export const NO_CONFIGURATION: Configuration = { type: 'voters', voters: [], featureLevel: 0 };
export const NO_SNAPSHOT: Snapshot<never> = { index: 0, term: 0, changes: [] };
