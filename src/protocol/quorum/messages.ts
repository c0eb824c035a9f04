import type { RaftBody } from '../raft/messages.js';
import type { Lineage } from '../raft/stored.js';
import type { Voter } from './features.js';

export interface LeaseInfo {
  readonly name: string;
  readonly holder: string;
  readonly token: number;
  readonly ttlMs: number;
}

export interface Acquire {
  readonly type: 'acquire';
  readonly name: string;
  readonly claim: string;
  readonly ttlMs: number;
}

export interface Renew {
  readonly type: 'renew';
  readonly name: string;
  readonly claim: string;
  readonly token: number;
}

/** Ends a claim, whether it holds the lease or waits for it. */
export interface Release {
  readonly type: 'release';
  readonly name: string;
  readonly claim: string;
}

/** The node that a request came from. */
export interface Claimant {
  readonly from: string;
  readonly boot: number;
}

export type LeaseCall = Acquire | Renew | Release;

/** What only the leader can do. Asking again is always harmless. */
export type Call =
  | LeaseCall
  /** One page, in order of name. */
  | { readonly type: 'listLeases'; readonly after: string }
  | { readonly type: 'evict'; readonly id: string }
  | { readonly type: 'leaveRoster' }
  /** With no `id`, to any voter but `awayFrom`. */
  | { readonly type: 'transfer'; readonly id: string; readonly awayFrom: string }
  | { readonly type: 'addVoter'; readonly id: string }
  | { readonly type: 'removeVoter'; readonly id: string };

export type Result =
  | { readonly type: 'done' }
  /** The caller has the lease for its full time, counted from when it asked. */
  | { readonly type: 'held'; readonly token: number }
  /** To `acquire`: ask again, now. To `renew`: the lease is gone. */
  | { readonly type: 'notHeld' }
  | { readonly type: 'leases'; readonly leases: readonly LeaseInfo[] }
  | { readonly type: 'failed'; readonly code: string; readonly message: string }
  | { readonly type: 'notLeader'; readonly mayHaveActed: boolean };

export type Respond = (result: Result) => void;

export interface Request {
  readonly type: 'request';
  /** Drawn at each start, so that an answer meant for an earlier one is never taken for this one's. */
  readonly caller: number;
  readonly serial: number;
  /** An earlier attempt may have done it already. */
  readonly isRetry: boolean;
  readonly call: Call;
}

export interface Response {
  readonly type: 'response';
  readonly caller: number;
  readonly serial: number;
  readonly result: Result;
}

/** Asks a node about its store, before founding or before it is made a voter. */
export interface Hello {
  readonly type: 'hello';
  readonly boot: number;
  /** It is to make its store's id durable first. */
  readonly needsStore: boolean;
}

export interface HelloReply extends Lineage {
  readonly type: 'helloReply';
  readonly boot: number;
  /** Zero if it has no data directory. */
  readonly store: number;
  readonly knowsOfQuorum: boolean;
  readonly listedVoters: readonly string[];
  /** It leads, or is a voter that hears its leader. */
  readonly hearsLeader: boolean;
}

/** A leader's word on the quorum, as it spreads by gossip. The later one wins. */
export interface Announcement extends Lineage {
  readonly term: number;
  /** The leader's commit index when it wrote this. */
  readonly index: number;
  readonly leader: string;
  readonly voters: readonly Voter[];
  /** Orders one leader's bulletins at one index. */
  readonly serial: number;
  /** The voters that answer with another store than the one that they voted with. */
  readonly lostVoters: readonly string[];
  /** How long a recovery must wait. */
  readonly embargoMs: number;
}

/** A serving leader's sign of life, flooded to every member. */
export interface LeaderBeat extends Lineage {
  readonly type: 'leaderBeat';
  readonly term: number;
  readonly serial: number;
  /** These show a member whether it has missed a bulletin or a roster. */
  readonly announcementSerial: number;
  readonly epoch: number;
}

export interface Notice {
  readonly type: 'notice';
  readonly announcement: Announcement;
  /** Of the roster that the sender can hand out. */
  readonly epoch: number;
}

/** From a node that has no bulletin. A restarted voter must learn of a recovery before it elects anyone. */
export interface NoticeRequest {
  readonly type: 'noticeRequest';
}

export interface RosterRequest {
  readonly type: 'rosterRequest';
  readonly offset: number;
}

export interface RosterPage {
  readonly type: 'rosterPage';
  readonly epoch: number;
  readonly offset: number;
  readonly ids: readonly string[];
  readonly isLast: boolean;
}

export type QuorumPayload =
  RaftBody | Request | Response | Hello | HelloReply | Notice | NoticeRequest | RosterRequest | RosterPage | LeaderBeat;
