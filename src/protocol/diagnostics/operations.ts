import type { Operations } from '../core/operations.js';
import { internal, returns } from '../core/schemas.js';
import type { Evidence } from './evidence.js';
import type { Diagnosis } from './finding.js';

export interface KeyListing {
  readonly keys: readonly {
    readonly fingerprint: string;
    readonly heldBy: readonly string[];
    readonly sealing: readonly string[];
  }[];
  /** Their keys are unknown. Those that are down would come back with the keys that they had. */
  readonly unanswered: readonly string[];
  readonly members: number;
}

const owner = 'membership';

/** Membership's share of `explain`, `doctor` and `keys ls`. The node adds what its quorum knows. */
export const DIAGNOSTICS_OPERATIONS = {
  gatherEvidence: { owner, input: internal<{ id: string }>(), result: returns<Evidence>() },
  /** `missing` belong by the quorum's word, and are not in the table. */
  diagnose: { owner, input: internal<{ missing?: readonly string[] }>(), result: returns<Diagnosis>() },
  /** `expected` belong by the quorum's word, which outlasts reaping. */
  listKeys: { owner, input: internal<{ expected: readonly string[] }>(), result: returns<KeyListing>() },
} as const satisfies Operations;
