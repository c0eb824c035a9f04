import type { Change, Entry, Lineage } from './stored.js';

// The RPCs of Figures 2 and 13, as one-way messages. `RaftMessage` carries the sender's term for all of them.

/** A pre-vote asks about the term that the candidate would take, and changes nothing on either side. */
export interface RequestVote {
  readonly type: 'requestVote';
  readonly isPreVote: boolean;
  /** The last term's leader gave up its lease for this election, so nobody need wait for it. */
  readonly isTransfer: boolean;
  readonly lastLogIndex: number;
  readonly lastLogTerm: number;
}

/** A refusal for any reason but a stale term is silent. */
export interface RequestVoteResponse {
  readonly type: 'requestVoteResponse';
  readonly isPreVote: boolean;
  /** What is left of this voter's promises to earlier leaders. */
  readonly promisedMs: number;
}

/** What a leader adds to all that it sends a follower. */
export interface Stamp {
  /** On the leader's clock, and echoed: its lease counts from here. */
  readonly sentAtMs: number;
  /** How far the recipient's store has told this leader that their logs match. */
  readonly acknowledged: number;
}

export interface AppendEntries<Command> extends Stamp {
  readonly type: 'appendEntries';
  readonly prevLogIndex: number;
  readonly prevLogTerm: number;
  readonly entries: readonly Entry<Command>[];
  readonly leaderCommit: number;
}

export interface InstallSnapshot<Command> extends Stamp {
  readonly type: 'installSnapshot';
  readonly lastIncludedIndex: number;
  readonly lastIncludedTerm: number;
  readonly offset: number;
  readonly changes: readonly Change<Command>[];
  readonly done: boolean;
}

/** Answers AppendEntries and InstallSnapshot, and promises to vote for nobody for `promiseMs`. */
export interface AppendEntriesResponse {
  readonly type: 'appendEntriesResponse';
  /** The logs match up to `index`. Otherwise `index` is where the leader should look next. */
  readonly success: boolean;
  readonly index: number;
  /** How much of a snapshot it holds. */
  readonly snapshotOffset: number;
  readonly sentAtMs: number;
  readonly promiseMs: number;
  readonly featureLevel: number;
}

export type RaftPayload<Command> =
  | RequestVote
  | RequestVoteResponse
  | AppendEntries<Command>
  | InstallSnapshot<Command>
  | AppendEntriesResponse
  /** The recipient is to take over at once (thesis §3.10). */
  | { readonly type: 'timeoutNow' }
  /** Refuses a message of an earlier term aloud. */
  | { readonly type: 'staleTerm' }
  /** Tells a leader that the store that it wrote to is no longer here. */
  | { readonly type: 'storeLost'; readonly store: number };

export interface RaftMessage<Command> extends Lineage {
  readonly type: 'raft';
  readonly fromStore: number;
  readonly toStore: number;
  readonly term: number;
  readonly payload: RaftPayload<Command>;
}
