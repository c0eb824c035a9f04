import type { Failure } from '../core/errors.js';
import type { Granted, Holders, Yield } from '../leases/operations.js';
import type { RaftMessage } from '../raft/messages.js';
import type { Lineage, Voter } from '../raft/stored.js';
import type { ShardPage } from '../shards/operations.js';
import type { LogCommand } from './commands.js';
import type { LeaderCall, LeaderResult } from './operations.js';

export type CallResult =
  | LeaderResult
  | ({ readonly type: 'failed' } & Omit<Failure, 'mayHaveRun'>)
  | { readonly type: 'notLeader'; readonly mayHaveActed: boolean };

export interface LeaderRequest {
  readonly type: 'request';
  /** Drawn at each start, so that an answer meant for an earlier one is never taken for this one's. */
  readonly caller: number;
  readonly serial: number;
  /** An earlier attempt may have done it already. */
  readonly isRetry: boolean;
  readonly call: LeaderCall;
}

/** On a shared store: how far the log has come in one term. */
export interface LogProgress {
  readonly termId: number;
  readonly index: number;
}

interface FromLeader {
  readonly progress?: LogProgress;
}

export interface LeaderResponse extends FromLeader {
  readonly type: 'response';
  readonly caller: number;
  readonly serial: number;
  readonly result: CallResult;
}

/** What the leader tells a member unasked. */
export type LeaderNotice = Granted | Yield | Holders | ShardPage;

export interface Told extends FromLeader {
  readonly type: 'told';
  readonly notice: LeaderNotice;
}

/** What passes between a member and the leader. */
export type Relayable = LeaderRequest | LeaderResponse | Told;

/** The same, through a voter, when the link between the two is cut. */
export interface Relay {
  readonly type: 'relay';
  readonly from: string;
  readonly boot: number;
  readonly to: string;
  readonly body: Relayable;
}

/** From a leader that hands over, to its successor: how long leases have left. */
export interface Handover {
  readonly type: 'handover';
  readonly group: number;
  readonly term: number;
  readonly deadlines: readonly (readonly [token: number, leftMs: number])[];
}

/** Asks a node about its store and its leader. */
export interface Hello {
  readonly type: 'hello';
  readonly nonce: number;
  /** It is to make its store's id durable first, or to reach the shared one. */
  readonly needsStore: boolean;
}

export interface HelloReply extends Lineage {
  readonly type: 'helloReply';
  readonly nonce: number;
  /** Zero if it has no data directory, or does not reach the shared store. */
  readonly store: number;
  readonly knowsOfQuorum: boolean;
  readonly listedVoters: readonly string[];
  /** Itself if it leads, and the leader that it hears if it is another voter. Otherwise empty. */
  readonly leader: string;
  readonly featureLevel: number;
}

/** A leader's word on the quorum, as it spreads by gossip. The later one wins. */
export interface Announcement extends Lineage {
  readonly term: number;
  /** The leader's commit index when it wrote this. */
  readonly index: number;
  /** Empty once a leader on a shared store has given up. */
  readonly leader: string;
  readonly voters: readonly Voter[];
  /** Orders one leader's announcements at one index. */
  readonly serial: number;
  /** The voters that answer with another store than the one that they voted with. */
  readonly lostVoters: readonly string[];
  /** How long a recovery must wait. */
  readonly embargoMs: number;
  readonly store?: {
    readonly kind: string;
    readonly termId: number;
    /** The index at which this term began. */
    readonly since: number;
    /** Why the leader cannot write, if it cannot. */
    readonly problem: string;
    readonly isEmbargoed: boolean;
  };
}

/** A serving leader's sign of life, flooded to every member. */
export interface LeaderBeat extends Lineage, FromLeader {
  readonly type: 'leaderBeat';
  readonly term: number;
  readonly serial: number;
  /** These show a member whether it has missed an announcement or a roster. */
  readonly announcementSerial: number;
  readonly epoch: number;
}

export interface Notice {
  readonly type: 'notice';
  readonly announcement: Announcement;
  /** Of the roster that the sender can hand out. */
  readonly epoch: number;
  /** As far as the sender knows. By it a newcomer notices lost writes, although no leader is left to tell it. */
  readonly progress?: LogProgress;
}

/** From a node that has no announcement. A restarted voter must learn of a recovery before it elects anyone. */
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

export interface ClockRequest {
  readonly type: 'clockRequest';
  readonly nonce: number;
}

export interface ClockReply {
  readonly type: 'clockReply';
  readonly nonce: number;
  readonly wallClockMs: number;
}

export type QuorumPayload =
  | RaftMessage<LogCommand>
  | Relayable
  | Relay
  | Handover
  | Hello
  | HelloReply
  | Notice
  | NoticeRequest
  | RosterRequest
  | RosterPage
  | ClockRequest
  | ClockReply
  | LeaderBeat;
