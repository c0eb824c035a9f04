import type { Received } from '../core/network.js';
import type { Asked, CommonEffect, Runtime } from '../core/runtime.js';
import type { ViewUpdate } from '../membership/view/feed.js';
import type { StoreWrite } from '../raft/stored.js';
import type { Call, QuorumPayload } from './messages.js';
import type { TokenSource } from './succession.js';

export interface Recover {
  readonly type: 'recover';
  readonly isConfirmed: boolean;
  readonly wallClockMs: number;
  /** The highest that this node's tokens have come from, which its store may not know. */
  readonly lastGeneration?: number;
  /** The operator's own choice. */
  readonly generation?: number;
}

/** What a node can ask of its quorum, whichever back end that is. */
export type QuorumCommand =
  | Exclude<Call, { type: 'transfer' }>
  | { readonly type: 'transfer'; readonly id: string }
  | { readonly type: 'status' }
  | { readonly type: 'roster' }
  | Recover
  /** The node is about to stop: it is to hand over what it leads, and not lead again. */
  | { readonly type: 'retire' };

export interface QuorumStatus {
  /** `leader` only while its lease is valid. `member` on a node that is not a voter. */
  readonly role: 'leader' | 'candidate' | 'follower' | 'member';
  readonly term: number;
  readonly leader: string | null;
  readonly voters: readonly string[];
  /** Advice. Only a lease is a guarantee. */
  readonly quorate: boolean;
  readonly generation: number;
  /** Voters and members of the roster that this node has no word of, so that `members()` does not list them. */
  readonly missing: readonly string[];
  /** What stands in the way, each with its mend. */
  readonly problems: readonly string[];
}

export interface Roster {
  /** Zero until this node has heard of a roster. */
  readonly epoch: number;
  readonly members: readonly { readonly id: string }[];
}

/** What a recovery does, or would do. */
export interface Recovery {
  readonly generation: number;
  readonly droppedVoters: readonly string[];
  readonly droppedLeases: number;
  readonly embargoMs: number;
}

export type QuorumEvent =
  | { readonly event: 'leader'; readonly leader: string | null; readonly term: number }
  | {
      readonly event: 'roster';
      readonly epoch: number;
      readonly size: number;
      readonly admitted: readonly string[];
      readonly evicted: readonly string[];
    };

export type QuorumInput =
  | Received<QuorumPayload>
  | Asked<QuorumCommand>
  | ViewUpdate
  | { readonly type: 'stored' }
  | { readonly type: 'storeFailed'; readonly problem: string };

interface Store {
  readonly type: 'store';
  readonly write: StoreWrite;
}

/** Comes before the first token from that source. */
export interface SourceOfTokens extends TokenSource {
  readonly type: 'tokenSource';
}

export type QuorumEffect = Store | SourceOfTokens | CommonEffect<QuorumPayload, QuorumEvent>;

export type QuorumRuntime = Runtime<QuorumPayload, QuorumEvent, Store | SourceOfTokens>;
