// A recovery gives up Raft's majority, so its safety is argued apart. Tokens rise because the new generation outranks
// the old (core/fencing.ts). Leases do not overlap because of the embargo (leases/embargo.ts). A voter of the old
// generation that hears of the new one stands down for good. What cannot be proved is that the old majority is gone and
// not merely cut off, so any sign of it refuses the recovery, and the operator must confirm the rest.

import { generationAfter, MAX_GENERATION, outranks } from '../../core/fencing.js';
import type { Reply } from '../../core/operations.js';
import { STALL_MS } from '../../core/runtime.js';
import { quote } from '../../core/text.js';
import { longestTtlMs } from '../../leases/lease-table.js';
import type { Raft } from '../../raft/raft.js';
import type { Voter } from '../../raft/stored.js';
import type { LeaderAnnouncements } from '../announcements.js';
import type { LogCommand } from '../commands.js';
import { firstCommands } from '../features.js';
import type { HelloClient } from '../hello.js';
import type { VoterContext } from '../io.js';
import { type LeaderContact, LONGEST_GAP_MS } from '../leader-contact.js';
import type { HelloReply } from '../messages.js';
import type { Recovery, RecoveryRequest } from '../operations.js';
import type { OutdatedPeers } from '../outdated-peers.js';
import type { KnownQuorum } from './known-quorum.js';

const CALL_GAP_MS = 500;
/** The other voters have this many calls to show that they are still there. */
const MIN_CALLS = 3;
/** Enough for word of a leader that has just been lost to die away. */
const MAX_CALLS = 10;

export interface RecovererComponents {
  readonly raft: Raft<LogCommand>;
  readonly known: KnownQuorum;
  readonly announcements: LeaderAnnouncements;
  readonly contact: LeaderContact;
  readonly hellos: HelloClient;
  readonly outdated: OutdatedPeers;
}

/** Makes this node the only voter of a new generation, but never while a leader serves or a majority of the old one answers. */
export class Recoverer {
  readonly #answers = new Map<string, { readonly store: number; readonly atMs: number }>();
  #leaderVouchedAtMs = -Infinity;

  constructor(
    private readonly context: VoterContext,
    private readonly components: RecovererComponents,
  ) {}

  #onHelloReply({ store, leader }: HelloReply, from: string): void {
    const { nowMs } = this.context.runtime;
    if (leader) this.#leaderVouchedAtMs = nowMs;
    if (this.components.known.voters.some(({ id }) => id === from)) this.#answers.set(from, { store, atMs: nowMs });
  }

  /** Having no leader proves nothing: there may be an election, or one cut link. So it asks the voters first. */
  recover(request: RecoveryRequest, reply: Reply<Recovery>): void {
    const { runtime } = this.context;
    const startMs = runtime.nowMs;
    const call = (calls: number): void => {
      if (calls === MAX_CALLS || (calls >= MIN_CALLS && (!this.#hasHeardLeader || this.#hasMajority(startMs)))) {
        const hasStalled = runtime.nowMs - startMs > calls * CALL_GAP_MS + STALL_MS;
        this.#conclude(request, this.#objection(startMs, hasStalled), reply);
        return;
      }
      for (const { id } of this.components.known.voters)
        this.components.hellos.ask(id, true, (hello) => this.#onHelloReply(hello, id));
      runtime.after(CALL_GAP_MS, () => call(calls + 1));
    };
    call(0);
  }

  #conclude(request: RecoveryRequest, objection: string | undefined, reply: Reply<Recovery>): void {
    const { isConfirmed, wallClockMs, lastGeneration = 0, generation: chosen } = request;
    const { runtime, settings, state } = this.context;
    const { raft, known, announcements } = this.components;
    const { log, hard } = raft.replica;
    const last = Math.max(known.generation, lastGeneration);
    const count = Math.max(log.lastIndex, announcements.latest?.index ?? 0);
    const generation = chosen ?? Math.max(generationAfter(last, count, wallClockMs), settings.generation);
    const plan: Recovery = {
      generation,
      droppedVoters: known.voters.map(({ id }) => id).filter((id) => id !== runtime.self.id),
      droppedLeases: state.leases.grants.size,
      embargoMs: Math.max(settings.maxLeaseTtlMs, longestTtlMs(log.changes()), announcements.latest?.embargoMs ?? 0),
    };
    const isHighEnough = outranks(generation, last, count) && generation >= settings.generation;
    const tooLow = `The tokens of generation ${generation} would not be above those of generation ${last}. Choose a higher one, up to ${MAX_GENERATION}, or start a new cluster.`;
    const message = objection ?? (isHighEnough ? undefined : tooLow);
    if (!message && isConfirmed) {
      const voters = [{ id: runtime.self.id, store: hard.store }];
      const configuration = { type: 'voters', voters, featureLevel: settings.featureLevel } as const;
      raft.bootstrap(generation, [
        configuration,
        ...firstCommands(generation, plan.embargoMs, announcements.roster.ids),
      ]);
    }
    const outcome = message ? ({ failure: { code: 'VOTER_CHANGE_REFUSED', message } } as const) : { value: plan };
    raft.replica.whenDurable(() => reply(outcome));
  }

  /** From the leader itself, through other members, or from a voter that hears it. */
  get #hasHeardLeader(): boolean {
    const { contact, known } = this.components;
    const heardAtMs = Math.max(contact.heardAtMs, this.#leaderVouchedAtMs);
    return (known.isVoter && known.leader !== undefined) || this.context.runtime.nowMs - heardAtMs < LONGEST_GAP_MS;
  }

  #hasMajority(sinceMs: number): boolean {
    const { replica } = this.components.raft;
    const { voters, isVoter } = this.components.known;
    const isPresent = (voter: Voter): boolean => {
      const answer = this.#answers.get(voter.id);
      return (isVoter && replica.isSelf(voter)) || (answer?.store === voter.store && answer.atMs >= sinceMs);
    };
    return replica.majorityValue((voter) => Number(isPresent(voter)), voters) >= 1;
  }

  #objection(startMs: number, hasStalled: boolean): string | undefined {
    const { knowsOfQuorum, leader } = this.components.known;
    const remedy = 'To replace a voter, use "quorum remove" and "quorum add".';
    if (this.components.outdated.problem) return this.components.outdated.problem;
    if (!knowsOfQuorum) return 'This node has never known a quorum. Run this on a voter that still has its store.';
    if (this.#hasMajority(startMs) && !leader)
      return `A majority of the voters is still there, and needs no recovery. Wait for its election, or run "forge-cli doctor". ${remedy}`;
    if (this.#hasMajority(startMs) || this.#hasHeardLeader)
      return `The quorum is working, with ${leader ? quote(leader) : 'another node'} as its leader. ${remedy}`;
    if (hasStalled)
      return 'This node stood still while it called the other voters, so their silence proves nothing. Try again.';
    return undefined;
  }
}
