import type { Change } from '../quorum/features.js';

export interface Entry {
  readonly term: number;
  readonly change: Change;
}

/** Stands for every entry up to `index`. */
export interface Snapshot {
  readonly index: number;
  readonly term: number;
  readonly changes: readonly Change[];
}

/** Which history a store belongs to. Founding draws the group at random, and so does each recovery, which also raises the generation. */
export interface Lineage {
  readonly generation: number;
  readonly group: number;
}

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
  /** May lag. It lets a restarted voter show the roster before there is a leader. */
  readonly commit: number;
}

export interface Stored {
  readonly hard: HardState;
  readonly snapshot: Snapshot;
  /** Those after the snapshot. */
  readonly entries: readonly Entry[];
  /** The disk shows that there was a later write than this. */
  readonly isRolledBack?: boolean;
}

/** Made durable whole, or not at all. The first after a start or a failure holds the snapshot and every entry. */
export interface StoreWrite {
  readonly hard: HardState;
  /** Replaces the last one, and the entries up to its index. */
  readonly snapshot: Snapshot | undefined;
  /** `entries` replace all from this index on. */
  readonly firstIndex: number;
  readonly entries: readonly Entry[];
}

/** The group of a store that belongs to no history yet. */
export const BLANK = 0;
export const NO_SNAPSHOT: Snapshot = { index: 0, term: 0, changes: [] };
