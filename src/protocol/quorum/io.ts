import type { Outcome } from '../core/errors.js';
import { type Received, type Route, type StreamEnd, streamTo } from '../core/network.js';
import type { Reply } from '../core/operations.js';
import type { Asked, CommonEffect, Runtime } from '../core/runtime.js';
import type { LeaseNotice } from '../leases/operations.js';
import type { ViewChanged, ViewReplica } from '../membership/view/feed.js';
import type { RosterChange } from '../roster/known-roster.js';
import type { ClusterState } from './features.js';
import type { LeaderChange } from './known-leader.js';
import type { LeaderNotice, QuorumPayload } from './messages.js';
import type { QuorumCall } from './operations.js';
import type { QuorumSettings, StoreSettings, VoterSettings } from './settings.js';
import type { TokenSource } from './succession.js';

export type QuorumEvent = LeaderChange | RosterChange;

/** What a quorum learns from the rest of its node, besides calls and messages. */
export type Observation =
  | ViewChanged
  | { readonly type: 'streamEnded'; readonly route: Route; readonly end: StreamEnd }
  | { readonly type: 'outdatedPeer'; readonly cluster: string; readonly id: string };

export type QuorumInput =
  | Received<QuorumPayload>
  | Asked<QuorumCall>
  | Observation
  | { readonly type: 'storeAnswered'; readonly serial: number; readonly outcome: Outcome };

/** Comes before the first token from that source. */
export interface SourceOfTokens {
  readonly type: 'tokenSource';
  readonly source: TokenSource;
}

export type HolderNotice = LeaseNotice | LeaderNotice;

/** For this node's holders. */
export interface Notified {
  readonly type: 'leaseNotice';
  readonly notice: HolderNotice;
}

/** For gossip: a member that it may not know of is at this address. */
export interface Introduction {
  readonly type: 'introduce';
  readonly addr: string;
}

type OwnEffect =
  | SourceOfTokens
  | Notified
  | Introduction
  | { readonly type: 'askStore'; readonly serial: number; readonly request: object };

export type QuorumEffect = OwnEffect | CommonEffect<QuorumPayload, QuorumEvent>;

/** What every component of the quorum machine may use. */
export interface QuorumContext<Settings extends QuorumSettings = QuorumSettings> {
  readonly runtime: Runtime<QuorumPayload, QuorumEvent, OwnEffect>;
  readonly settings: Settings;
  readonly view: ViewReplica;
  readonly state: ClusterState;
  /** Unix time. It may be wrong, and may jump. */
  wallClockMs(): number;
  /** A voter's own store, or the shared one. Each request is answered once. */
  askStore<Answer>(request: object, reply: Reply<Answer>): void;
}

export type VoterContext = QuorumContext<VoterSettings>;
export type StoreContext = QuorumContext<StoreSettings>;

/** Gossip may not know the address yet, and then the message is lost like any other. */
export function sendTo({ runtime, view }: QuorumContext, id: string, body: QuorumPayload): void {
  const addr = view.addrOf(id);
  if (addr) runtime.send(streamTo(addr, 'consensus'), id, body);
}
