import type { Tags } from '../core/limits.js';
import type { DropCause, Received, Route, StreamEnd } from '../core/network.js';
import type { Asked, CommonEffect, Identity } from '../core/runtime.js';
import type { DiagnosticsBody, Facts } from '../diagnostics/messages.js';
import type { MembershipCall } from './operations.js';
import type { ComponentEffect, Context } from './view/context.js';
import type { GossipBody } from './view/messages.js';
import type { Cordon, Peer } from './view/record.js';
import type { MembershipSettings } from './view/settings.js';

export interface MembershipOptions extends Identity {
  readonly addr: string;
  readonly tags: Tags;
  readonly ready: boolean;
  readonly seeds: readonly string[];
  readonly settings: MembershipSettings;
  readonly facts: Facts;
  readonly stuckAfterMs: number;
  readonly saved: SavedState;
  /** When this boot instance began, on the clock that `step` is given. */
  readonly startedAtMs: number;
}

export type MembershipBody = GossipBody | DiagnosticsBody;

export type MembershipInput =
  | Received<MembershipBody>
  | Asked<MembershipCall>
  | { readonly type: 'streamEnded'; readonly route: Route; readonly end: StreamEnd }
  | { readonly type: 'dropped'; readonly cause: DropCause; readonly addr: string }
  /** No addresses: the name did not resolve. */
  | { readonly type: 'resolved'; readonly seed: string; readonly addrs: readonly string[] }
  /** The quorum's store names a member at this address, so it stands in for a seed. */
  | { readonly type: 'introduce'; readonly addr: string }
  | { readonly type: 'assessed'; readonly tick: number; readonly phis: Float64Array }
  /** A count that rises for as long as the host's event loop turns. */
  | { readonly type: 'hostSeen'; readonly beats: number }
  /** The network actor was restarted: what this node did not hear meanwhile is no evidence. */
  | { readonly type: 'networkReset' };

/** What survives a restart. */
export interface SavedState {
  readonly incarnation: number;
  readonly cordons: readonly Cordon[];
  readonly peers: readonly Peer[];
  readonly cordonedPeers: readonly Peer[];
}

export const BLANK_STATE: SavedState = { incarnation: 0, cordons: [], peers: [], cordonedPeers: [] };

type OwnEffect =
  | { readonly type: 'persist'; readonly state: SavedState }
  /** What a restarted actor must go on with, beside what is persisted. */
  | { readonly type: 'checkpoint'; readonly options: Partial<MembershipOptions> };

export type MembershipEffect = OwnEffect | ComponentEffect | CommonEffect<MembershipBody, never>;

/** The context of the machine's top level, which may send and do anything. */
export type FullContext = Context<MembershipBody, OwnEffect | ComponentEffect>;

/** How long a node keeps its port open after `leave`, so that its goodbye arrives before the refusals begin. */
export const LEAVE_LINGER_MS = 50;
