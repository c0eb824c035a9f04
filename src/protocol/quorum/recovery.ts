import { streamTo } from '../network.js';
import { type Reply, STALL_MS } from '../runtime.js';
import { quote } from '../text.js';
import type { Context } from './context.js';
import { MAX_GENERATION, stamp } from './fencing.js';
import type { Recovery } from './io.js';
import type { KnownRoster } from './known-roster.js';
import { admissions, type Change, type Voter } from './ledger.js';
import type { HelloReply } from './messages.js';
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

/** How long the other voters have to show that they are still there. */
const ROLL_CALL_MS = 1500;

/** Makes this node the only voter of a new generation, but never while a majority of the old one answers. */
export class Recoverer {
  readonly #context: Context;
  readonly #raft: Raft;
  readonly #standing: Standing;
  readonly #roster: KnownRoster;
  readonly #answers = new Map<string, { readonly store: number; readonly atMs: number }>();

  constructor(context: Context, raft: Raft, standing: Standing, roster: KnownRoster) {
    this.#context = context;
    this.#raft = raft;
    this.#standing = standing;
    this.#roster = roster;
  }

  onHelloReply({ store }: HelloReply, from: string): void {
    if (this.#standing.voters.some(({ id }) => id === from))
      this.#answers.set(from, { store, atMs: this.#context.runtime.nowMs });
  }

  /** Having no leader proves nothing: there may be an election, or one cut link. So it calls the roll first. */
  recover(isConfirmed: boolean, reply: Reply): void {
    const { runtime, directory } = this.#context;
    const { replica } = this.#raft;
    const calledAtMs = runtime.nowMs;
    for (const { id } of this.#standing.voters) {
      const addr = directory.addrOf(id);
      if (addr && id !== runtime.self.id)
        runtime.send(streamTo(addr), id, { type: 'hello', boot: runtime.self.boot, needsStore: true });
    }
    runtime.after(ROLL_CALL_MS, () => {
      const plan = this.#plan();
      const message = this.#objection(plan, calledAtMs);
      const self = { id: runtime.self.id, store: replica.hard.store };
      if (!message && isConfirmed)
        this.#raft.found(plan.generation, genesis(plan.generation, [self], this.#roster.ids));
      replica.whenDurable(() =>
        reply(message ? { failure: { code: 'VOTER_CHANGE_REFUSED', message } } : { value: plan }),
      );
    });
  }

  #plan(): Recovery {
    const { runtime, settings } = this.#context;
    return {
      generation: Math.max(this.#standing.generation + 1, settings.generation),
      droppedVoters: this.#standing.voters.map(({ id }) => id).filter((id) => id !== runtime.self.id),
      droppedLeases: this.#raft.replica.ledger.leases.size,
      embargoMs: settings.maxLeaseTtlMs,
    };
  }

  #objection({ generation }: Recovery, calledAtMs: number): string | undefined {
    const { replica } = this.#raft;
    const { voters, knowsOfQuorum, leader, isVoter } = this.#standing;
    const isPresent = (voter: Voter): boolean => {
      const answer = this.#answers.get(voter.id);
      return (isVoter && replica.isSelf(voter)) || (answer?.store === voter.store && answer.atMs >= calledAtMs);
    };
    const mend = 'To replace a voter, use "quorum remove" and "quorum add".';
    if (!knowsOfQuorum) return 'This node has never known a quorum. Run this on a voter that still has its store.';
    if (generation > MAX_GENERATION) return `All ${MAX_GENERATION} generations are used up. Start a new cluster.`;
    const hasMajority = replica.majorityValue((voter) => Number(isPresent(voter)), voters) >= 1;
    // A voter hears its leader first-hand, and a leader lasts only as long as its majority.
    if (leader && (hasMajority || isVoter))
      return `The quorum is working, with ${quote(leader)} as its leader. ${mend}`;
    if (hasMajority)
      return `A majority of the voters is still there, and needs no recovery. Wait for its election, or run "forge-cli doctor". ${mend}`;
    if (this.#context.runtime.nowMs - calledAtMs > ROLL_CALL_MS + STALL_MS)
      return 'This node stood still while it called the other voters, so their silence proves nothing. Try again.';
    return undefined;
  }
}
