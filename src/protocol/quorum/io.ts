import { type Received, type Route, type StreamEnd, streamTo } from '../core/network.js';
import type { Asked, CommonEffect, Runtime } from '../core/runtime.js';
import type { LeaseNotice } from '../leases/operations.js';
import type { ViewChanged, ViewReplica } from '../membership/view/feed.js';
import type { StoreWrite } from '../raft/stored.js';
import type { RosterChange } from '../roster/known-roster.js';
import type { LogCommand } from './commands.js';
import type { ClusterState } from './features.js';
import type { LeaderChange } from './known-leader.js';
import type { QuorumPayload } from './messages.js';
import type { QuorumCall } from './operations.js';
import type { VoterSettings } from './settings.js';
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
  | { readonly type: 'stored' }
  | { readonly type: 'storeFailed'; readonly problem: string };

/** Comes before the first token from that source. */
export interface SourceOfTokens extends TokenSource {
  readonly type: 'tokenSource';
}

/** For this node's holders. */
export interface Notified {
  readonly type: 'leaseNotice';
  readonly notice: LeaseNotice;
}

type OwnEffect = SourceOfTokens | Notified | { readonly type: 'store'; readonly write: StoreWrite<LogCommand> };

export type QuorumEffect = OwnEffect | CommonEffect<QuorumPayload, QuorumEvent>;

/** What every component of the quorum machine may use. */
export interface QuorumContext {
  readonly runtime: Runtime<QuorumPayload, QuorumEvent, OwnEffect>;
  readonly settings: VoterSettings;
  readonly view: ViewReplica;
  readonly state: ClusterState;
}

/** Gossip may not know the address yet, and then the message is lost like any other. */
export function sendTo({ runtime, view }: QuorumContext, id: string, body: QuorumPayload): void {
  const addr = view.addrOf(id);
  if (addr) runtime.send(streamTo(addr, 'consensus'), id, body);
}
