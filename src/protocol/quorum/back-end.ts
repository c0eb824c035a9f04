// Leases and the roster are written once, for one leading member to serve. A back end gives only the election of that
// member, and its log (term.ts). There are two kinds: embedded voters (voters/), and a shared store (store/).

import type { Inbound } from '../core/network.js';
import type { Cases, Handlers } from '../core/operations.js';
import type { Lineage } from '../raft/stored.js';
import type { LeaderAnnouncements } from './announcements.js';
import type { Calls } from './calls.js';
import type { HelloClient } from './hello.js';
import type { Observation } from './io.js';
import type { Leader } from './leader.js';
import type { LeaderContact } from './leader-contact.js';
import type { LogProgress, QuorumPayload } from './messages.js';
import type { QUORUM_OPERATIONS, QuorumStatus } from './operations.js';
import type { OutdatedPeers } from './outdated-peers.js';

/** What every back end builds on. */
export interface QuorumComponents {
  readonly announcements: LeaderAnnouncements;
  readonly calls: Calls;
  readonly contact: LeaderContact;
  readonly hellos: HelloClient;
  readonly leader: Leader;
  readonly outdated: OutdatedPeers;
}

/** Where a node stands. */
export interface Standing {
  /** Where its calls go. */
  readonly presumedLeader: string | undefined;
  /** The leader that its users are told of. */
  readonly namedLeader: string | undefined;
  readonly term: number;
  readonly lineage: Lineage;
  readonly progress?: LogProgress;
  /** It hears the leader at first hand, and needs no beats. */
  readonly isVoter: boolean;
  /** The members that may carry its calls round a cut link. */
  readonly relays: readonly string[];
}

export type BackEndInput = Observation | { readonly type: 'holderRenews' };

export interface BackEnd {
  readonly standing: Standing;
  readonly handlers: Pick<Handlers<typeof QUORUM_OPERATIONS, 'quorum'>, 'retire' | 'startRecovery'>;
  readonly readers: Pick<Cases<QuorumPayload, Inbound>, 'raft' | 'hello' | 'handover'>;
  status(): QuorumStatus;
  /** Sees each message first, and may drop it. */
  admits(body: QuorumPayload): boolean;
  observe(input: BackEndInput): void;
  /** Begins, ends or hands over the leader's service, after each input. */
  review(): void;
  /** Called at the end of a step, so that all that it proposed shares one write. */
  settle(): void;
}
