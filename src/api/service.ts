import type { ForgeError } from '../protocol/core/errors.js';
import type { Warning } from '../protocol/core/warnings.js';
import type { LeaseEvent } from '../protocol/leases/holder.js';
import type { MembershipEvent } from '../protocol/membership/view/feed.js';
import type { QuorumEvent } from '../protocol/quorum/io.js';
import type { RunnerNotice, Self } from '../protocol/work/io.js';
import type { Job } from '../protocol/work/job.js';
import type { Caller } from './operations.js';
import type { RemoteLeases } from './remote-leases.js';

/** Anything that a node reports. */
export type NodeEvent = MembershipEvent | QuorumEvent | LeaseEvent | Warning;

export interface Subscriber {
  event(event: NodeEvent): void;
  /** With an error if the node had to stop. */
  stopped?(error: ForgeError | undefined): void;
}

export interface WorkService {
  /** Each hears every notice for this node's holders and waiters. */
  readonly noticeReaders: Set<(notice: RunnerNotice) => void>;
  readonly self: Self;
  readonly remoteLeases: RemoteLeases;
  /** The singletons, schedules and groups of this process. */
  readonly jobs: readonly Job[];
}

/** A node, as its control socket and its HTTP listener see it. */
export interface NodeService {
  readonly call: Caller;
  /** Returns how to end the subscription. */
  subscribe(subscriber: Subscriber): () => void;
  readonly work: WorkService;
  /** False while it starts, and while its membership actor is being restarted. */
  readonly isRunning: boolean;
  readonly stopReason: ForgeError | undefined;
}
