import type { Change } from '../quorum/features.js';
import type { Entry, Lineage } from './stored.js';

/** A pre-vote asks about the term that the candidate would take, and changes nothing on either side. */
export interface RequestVote {
  readonly type: 'requestVote';
  readonly isPreVote: boolean;
  /** The last term's leader gave up its lease for this election, so nobody need wait for it. */
  readonly isTransfer: boolean;
  readonly lastIndex: number;
  readonly lastTerm: number;
}

/** A refusal for any reason but a stale term is silent. */
export interface RequestVoteResponse {
  readonly type: 'requestVoteResponse';
  readonly isPreVote: boolean;
}

export interface AppendEntries {
  readonly type: 'appendEntries';
  readonly prevLogIndex: number;
  readonly prevLogTerm: number;
  readonly entries: readonly Entry[];
  readonly commit: number;
  /** On the leader's clock, and echoed: its lease counts from here. */
  readonly sentAtMs: number;
  /** How far the recipient's store has told this leader that their logs match. */
  readonly acknowledged: number;
}

export interface InstallSnapshot {
  readonly type: 'installSnapshot';
  readonly index: number;
  readonly lastTerm: number;
  readonly offset: number;
  readonly changes: readonly Change[];
  readonly isLast: boolean;
  readonly sentAtMs: number;
  readonly acknowledged: number;
}

/** Answers an append or a part of a snapshot, and promises to vote for nobody for `promiseMs`. */
export interface AppendEntriesResponse {
  readonly type: 'appendEntriesResponse';
  /** The logs match up to `index`. Otherwise `index` is where the leader should look next. */
  readonly success: boolean;
  readonly index: number;
  /** How much of a snapshot it holds. */
  readonly snapshotOffset: number;
  readonly sentAtMs: number;
  readonly promiseMs: number;
}

export type RaftPayload =
  | RequestVote
  | RequestVoteResponse
  | AppendEntries
  | InstallSnapshot
  | AppendEntriesResponse
  /** The recipient is to take over at once. */
  | { readonly type: 'timeoutNow' }
  /** Refuses a message of an earlier term aloud. */
  | { readonly type: 'staleTerm' }
  /** Tells a leader that the store that it wrote to is no longer here. */
  | { readonly type: 'storeLost'; readonly store: number };

export interface RaftBody extends Lineage {
  readonly type: 'raft';
  readonly fromStore: number;
  readonly toStore: number;
  readonly term: number;
  readonly payload: RaftPayload;
}
