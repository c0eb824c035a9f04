import { quote, shellWord } from '../text.js';
import type { Bulletins } from './bulletins.js';
import type { Context } from './context.js';
import type { Founding } from './founding.js';
import type { QuorumStatus } from './io.js';
import type { Voter } from './ledger.js';
import type { Raft } from './raft/raft.js';
import { BLANK, type Lineage } from './raft/stored.js';
import { evictionPause } from './roster-policy.js';

/** Where this node stands, from its own log and from what gossip has brought, whichever is later. */
export class Standing {
  readonly #context: Context;
  readonly #raft: Raft;
  readonly #bulletins: Bulletins;

  constructor(context: Context, raft: Raft, bulletins: Bulletins) {
    this.#context = context;
    this.#raft = raft;
    this.#bulletins = bulletins;
  }

  get knowsOfQuorum(): boolean {
    return this.#raft.replica.hard.group !== BLANK || this.#bulletins.latest !== undefined;
  }

  get generation(): number {
    const { generation, isSuperseded } = this.#raft.replica.hard;
    return Math.max(generation + Number(isSuperseded), this.#bulletins.latest?.generation ?? 0);
  }

  get lineage(): Lineage {
    const { hard } = this.#raft.replica;
    const bulletin = this.#bulletins.latest;
    return bulletin && (hard.group === BLANK || bulletin.generation > hard.generation) ? bulletin : hard;
  }

  /** A voter that is removed is sent no more entries, and learns of it only from a bulletin. */
  get voters(): readonly Voter[] {
    const { log, hard } = this.#raft.replica;
    const bulletin = this.#bulletins.latest;
    if (!bulletin) return log.voters;
    const order =
      bulletin.generation - hard.generation || bulletin.term - log.lastTerm || bulletin.index - log.lastIndex;
    return order > 0 || hard.group === BLANK ? bulletin.voters : log.voters;
  }

  get isVoter(): boolean {
    const { replica } = this.#raft;
    return !replica.hard.isSuperseded && this.voters.some((voter) => replica.isSelf(voter));
  }

  get isQuorate(): boolean {
    if (this.isVoter) return this.leader !== undefined;
    const { replica } = this.#raft;
    const { runtime, directory } = this.#context;
    const counts = ({ id }: Voter): number => Number(id !== runtime.self.id && directory.isAlive(id));
    return replica.majorityValue(counts, this.voters) >= 1;
  }

  get leader(): string | undefined {
    const { runtime, directory } = this.#context;
    if (this.#raft.leadership?.isServing) return runtime.self.id;
    if (this.isVoter) return this.#raft.heardLeader;
    const leader = this.#bulletins.latest?.leader;
    return leader && leader !== runtime.self.id && directory.statusOf(leader) !== 'DEAD' && this.isQuorate
      ? leader
      : undefined;
  }

  get term(): number {
    return this.isVoter ? this.#raft.replica.hard.term : (this.#bulletins.latest?.term ?? 0);
  }

  /** Says how to mend it, if this node is listed as a voter with a store that it no longer has. */
  get lostStore(): string | undefined {
    const { id } = this.#context.runtime.self;
    const isListed = this.#bulletins.latest ? this.voters.some((voter) => voter.id === id) : this.#raft.isMisnamed;
    if (!isListed || this.isVoter) return undefined;
    const [remove, add] = ['remove', 'add'].map((verb) => `"forge-cli quorum ${verb} ${shellWord(id)}"`);
    return `${quote(id)} has lost the store that it voted with, so it does not vote. Run ${remove}, then ${add}. If no majority is left, run "forge-cli quorum recover" on a voter that still has its store.`;
  }

  describe(founding: Founding): QuorumStatus {
    const { settings, directory } = this.#context;
    const { leadership, isCampaigning, replica } = this.#raft;
    const { leader, isVoter, isQuorate, lostStore } = this;
    const voters = this.voters.length > 0 ? this.voters.map(({ id }) => id) : settings.voters;
    const down = voters.filter((id) => !directory.isAlive(id));
    const asVoter = leadership?.isServing ? 'leader' : leadership || isCampaigning ? 'candidate' : 'follower';
    const problems = [
      lostStore ?? (this.knowsOfQuorum ? undefined : founding.obstacle()),
      this.knowsOfQuorum &&
        !isQuorate &&
        down.length > 0 &&
        `No majority of the voters can be reached. Bring back ${down.map(quote).join(' or ')}.`,
      ...(isQuorate ? down.filter((id) => !directory.isCordoned(id)).map(voterDown) : []),
      this.#bulletins.conflict,
      replica.storageProblem,
      evictionPause(this.#bulletins.roster.members, directory),
      isVoter &&
        replica.ledger.isEmbargoed &&
        `After a recovery no lease is granted for ${settings.maxLeaseTtlMs} ms. Wait for that.`,
    ];
    return {
      role: isVoter ? asVoter : 'member',
      term: this.term,
      leader: leader ?? null,
      voters: voters.toSorted(),
      quorate: isQuorate,
      generation: this.generation,
      problems: problems.filter((problem) => typeof problem === 'string'),
    };
  }
}

/** It stays a voter after gossip has reaped or forgotten it, and the next restart of another may cost the majority. */
function voterDown(id: string): string {
  return `The voter ${quote(id)} is down, and still counts towards the size of a majority. Bring it back before you stop another, or run "forge-cli quorum remove ${shellWord(id)}".`;
}
