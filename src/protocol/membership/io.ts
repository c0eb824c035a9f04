import type { DropCause, Received, Route, StreamEnd } from '../core/network.js';
import type { Asked, CommonEffect, Identity, Runtime } from '../core/runtime.js';
import type { Facts } from '../diagnostics/messages.js';
import type { MembershipBody } from './view/messages.js';
import type { Cordon, Peer, Status, Tags } from './view/record.js';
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

export type MembershipCommand =
  | { readonly type: 'cordon'; readonly id: string; readonly reason?: string }
  | { readonly type: 'uncordon'; readonly id: string }
  | { readonly type: 'forget'; readonly id: string }
  | { readonly type: 'setTags'; readonly tags: Tags }
  | { readonly type: 'editTags'; readonly set: Tags; readonly remove: readonly string[] }
  | { readonly type: 'setReady'; readonly ready: boolean }
  | { readonly type: 'setSeeds'; readonly seeds: readonly string[] }
  | { readonly type: 'join'; readonly seeds: readonly string[] }
  | { readonly type: 'setFacts'; readonly facts: Facts }
  | { readonly type: 'explain'; readonly id: string }
  /** `missing` are those that belong by the quorum's word, and are not in the table. */
  | { readonly type: 'diagnose'; readonly missing?: readonly string[] }
  | { readonly type: 'hearsRefusals' }
  | { readonly type: 'listKeys'; readonly expected: readonly string[] }
  | { readonly type: 'leave' };

export type MembershipInput =
  | Received<MembershipBody>
  | Asked<MembershipCommand>
  | { readonly type: 'streamEnded'; readonly route: Route; readonly end: StreamEnd }
  | { readonly type: 'refused'; readonly cause: DropCause; readonly addr: string }
  /** No addresses: the name did not resolve. */
  | { readonly type: 'resolved'; readonly seed: string; readonly addrs: readonly string[] }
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

export type Reason = 'joined' | 'refuted' | 'updated' | 'silent' | 'refused' | 'left';

/** A member was first seen, or changed its status, address, tags, readiness or cordon. */
export interface MemberChange {
  readonly event: 'member';
  readonly id: string;
  readonly addr: string;
  readonly status: Status;
  readonly previous: Status | null;
  readonly incarnation: number;
  readonly reason: Reason;
  readonly ready: boolean;
  readonly cordoned: boolean;
  /** It is down, and that was announced: it is cordoned, or it left. */
  readonly planned: boolean;
  readonly tags: Tags;
}

export interface Reaped {
  readonly event: 'reaped';
  readonly id: string;
}

export type MembershipEvent = MemberChange | Reaped | { readonly event: 'joined' };

type OwnEffect =
  /** The dialled streams to hold open although idle. */
  | { readonly type: 'keep'; readonly addrs: readonly string[] }
  | { readonly type: 'resolve'; readonly seed: string }
  | { readonly type: 'assess'; readonly tick: number; readonly figures: Float64Array }
  /** Before it has joined: whether it has no seed but itself, and so nothing to join. */
  | { readonly type: 'alone'; readonly isAlone: boolean }
  | { readonly type: 'persist'; readonly state: SavedState };

export type MembershipEffect = OwnEffect | CommonEffect<MembershipBody, MembershipEvent>;

export type MembershipRuntime = Runtime<MembershipBody, MembershipEvent, OwnEffect>;

/** How long a node keeps its port open after `leave`, so that its goodbye arrives before the refusals begin. */
export const LEAVE_LINGER_MS = 50;
