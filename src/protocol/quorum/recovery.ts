import { ForgeError } from '../errors.js';
import { quote } from '../text.js';
import type { Context } from './context.js';
import { MAX_GENERATION, stamp } from './fencing.js';
import type { Recovery } from './io.js';
import { admissions, type Change, type Voter } from './ledger.js';
import type { Raft } from './raft/raft.js';
import type { Standing } from './standing.js';

/** The first entry of a history. A later generation follows one whose leases may still be running. */
export function genesis(generation: number, voters: readonly Voter[], roster: readonly string[]): Change[] {
  return [
    { type: 'voters', voters },
    { type: 'embargo', isOn: generation > 0 },
    ...admissions(roster, stamp(generation, 0)),
  ];
}

/** What it would cost to make this node the only voter of a new generation. Throws if that must not be done. */
export function planRecovery({ runtime, settings }: Context, raft: Raft, standing: Standing): Recovery {
  const { leader, voters } = standing;
  const generation = Math.max(standing.generation + 1, settings.generation);
  if (leader)
    throw refused(
      `The quorum is working, with ${quote(leader)} as its leader. To replace a voter, use "quorum remove" and "quorum add".`,
    );
  if (!standing.knowsOfQuorum)
    throw refused('This node has never known a quorum. Run this on a voter that still has its store.');
  if (generation > MAX_GENERATION) throw refused(`All ${MAX_GENERATION} generations are used up. Start a new cluster.`);
  return {
    generation,
    droppedVoters: voters.map(({ id }) => id).filter((id) => id !== runtime.self.id),
    droppedLeases: raft.replica.ledger.leases.size,
    embargoMs: settings.maxLeaseTtlMs,
  };
}

function refused(message: string): ForgeError {
  return new ForgeError('VOTER_CHANGE_REFUSED', message);
}
