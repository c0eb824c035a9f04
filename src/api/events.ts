import type { Warning } from '../protocol/core/warnings.js';
import type { LeaseEvent } from '../protocol/leases/holder.js';
import type { MembershipEvent } from '../protocol/membership/view/feed.js';
import type { QuorumEvent } from '../protocol/quorum/io.js';

/** Anything that a node reports. */
export type NodeEvent = MembershipEvent | QuorumEvent | LeaseEvent | Warning;
