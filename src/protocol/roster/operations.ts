import type { Operations } from '../core/operations.js';
import { internal, memberId, nothing, only, returns } from '../core/schemas.js';
import type { Done } from '../core/term.js';

/** Who officially belongs to the cluster. */
export interface Roster {
  /** Zero until this node has heard of a roster. */
  readonly epoch: number;
  readonly members: readonly { readonly id: string }[];
}

export const ROSTER_OPERATIONS = {
  roster: {
    owner: 'quorum',
    summary: 'The latest roster that this node has heard of.',
    isReading: true,
    input: nothing,
    result: returns<Roster>(),
  },
  evict: {
    owner: 'leader',
    summary: 'Takes a DEAD member off the roster.',
    input: only({ id: memberId }),
    result: returns<Done>(),
  },
  leaveRoster: { owner: 'leader', input: internal(), result: returns<Done>() },
} as const satisfies Operations;
