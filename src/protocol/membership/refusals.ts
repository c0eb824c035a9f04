import type { RefusalCause } from '../network.js';
import type { MembershipRuntime } from './io.js';

const STRANGER = 'See what else talks to this port.';

const ADVICE: Record<RefusalCause, string | undefined> = {
  unauthenticated:
    'it is not under any of this node’s keys. If that is a member, give both the same key: with none set, each user has a different one.',
  version: 'it is not in this node’s format. If that is a member, it runs a later version: upgrade this node.',
  malformed: `it is not a valid message. ${STRANGER}`,
  oversized: `it is over the size limit. ${STRANGER}`,
  slow: `it did not finish a message in time. ${STRANGER}`,
  overloaded: `more is arriving than this node can take. ${STRANGER}`,
  // Networks duplicate packets now and then.
  replayed: undefined,
};

export function warnOfRefusal(runtime: MembershipRuntime, cause: RefusalCause, addr: string): void {
  if (ADVICE[cause]) runtime.warn('BAD_TRAFFIC', `Refused traffic from ${addr}: ${ADVICE[cause]}`);
}
