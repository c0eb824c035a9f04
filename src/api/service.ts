import type { ForgeError } from '../protocol/core/errors.js';
import type { Warning } from '../protocol/core/warnings.js';
import type { LeaseNotice } from '../protocol/leases/operations.js';
import type { MembershipEvent } from '../protocol/membership/view/feed.js';
import type { QuorumEvent } from '../protocol/quorum/io.js';
import type { Caller } from './operations.js';

/** Anything that a node reports. */
export type NodeEvent = MembershipEvent | QuorumEvent | Warning;

export interface Subscriber {
  event(event: NodeEvent): void;
  /** With an error if the node had to stop. */
  stopped?(error: ForgeError | undefined): void;
}

/** A node, as its control socket and its HTTP listener see it. */
export interface NodeService {
  readonly call: Caller;
  /** Returns how to end the subscription. */
  subscribe(subscriber: Subscriber): () => void;
  /** Each hears every notice for this node's waiters. */
  readonly noticeReaders: Set<(notice: LeaseNotice) => void>;
  /** False while it starts, and while its membership actor is being restarted. */
  readonly isRunning: boolean;
  readonly stopReason: ForgeError | undefined;
}
