import { quote, shellWord } from '../text.js';
import type { Bulletins } from './bulletins.js';
import type { Context } from './context.js';
import type { Founding } from './founding.js';
import type { QuorumStatus } from './io.js';
import type { LeaderContact } from './leader-contact.js';
import type { Voter } from './ledger.js';
import type { Raft } from './raft/raft.js';
import { BLANK, type Lineage } from './raft/stored.js';
import { rosterProblems } from './roster-policy.js';
import { ttlNotAgreed } from './ttl-limit.js';

/** Where this node stands, from its own log and from what gossip has brought, whichever is later. */
export class Standing {
  readonly #context: Context;
  readonly #raft: Raft;
  readonly #bulletins: Bulletins;
  readonly #contact: LeaderContact;

  constructor(context: Context, raft: Raft, bulletins: Bulletins, contact: LeaderContact) {
    this.#context = context;
    this.#raft = raft;
    this.#bulletins = bulletins;
    this.#contact = contact;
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

  /** Where this node's calls go. A node that does not vote takes it from the bulletin, unless gossip speaks against that. */
  get presumedLeader(): string | undefined {
    const { runtime, directory } = this.#context;
    if (this.#raft.leadership?.isServing) return runtime.self.id;
    if (this.isVoter) return this.#raft.heardLeader;
    const leader = this.#bulletins.latest?.leader;
    if (!leader || leader === runtime.self.id || directory.statusOf(leader) === 'DEAD') return undefined;
    const counts = ({ id }: Voter): number => Number(id !== runtime.self.id && directory.isAlive(id));
    return this.#raft.replica.majorityValue(counts, this.voters) >= 1 ? leader : undefined;
  }

  /** Only on recent word from it. */
  get leader(): string | undefined {
    return this.isVoter || this.#contact.hasWordOf(this.lineage.group) ? this.presumedLeader : undefined;
  }

  get term(): number {
    return this.isVoter ? this.#raft.replica.hard.term : (this.#bulletins.latest?.term ?? 0);
  }

  /** Says how to mend it, if this node is listed as a voter with a store that it no longer has. */
  get lostStore(): string | undefined {
    const { id } = this.#context.runtime.self;
    const isListed = this.voters.some((voter) => voter.id === id) || (!this.#bulletins.latest && this.#raft.isMisnamed);
    const isSuperseded = !this.#bulletins.latest && this.#raft.replica.hard.isSuperseded;
    if (!isListed || this.isVoter || isSuperseded) return undefined;
    const doubt =
      ' If it was another voter that was restored, this one may have the sound log: stop the others, and recover here.';
    return storeLost(id) + (this.#raft.replica.hard.isDisowned ? doubt : '');
  }

  describe(founding: Founding): QuorumStatus {
    const { settings, directory } = this.#context;
    const { leadership, isCampaigning } = this.#raft;
    const { leader, isVoter } = this;
    const voters = this.voters.length > 0 ? this.voters.map(({ id }) => id) : settings.voters;
    const asVoter = leadership?.isServing ? 'leader' : leadership || isCampaigning ? 'candidate' : 'follower';
    return {
      role: isVoter ? asVoter : 'member',
      term: this.term,
      leader: leader ?? null,
      voters: voters.toSorted(),
      quorate: leader !== undefined,
      generation: this.generation,
      missing: directory.missingAmong([...voters, ...this.#bulletins.roster.members]),
      problems: this.#problems(voters, founding),
    };
  }

  #problems(voters: readonly string[], founding: Founding): string[] {
    const { runtime, settings, directory } = this.#context;
    const { storageProblem, ledger } = this.#raft.replica;
    const { isOn, waitMs, maxTtlMs } = ledger.embargo;
    const down = voters.filter((id) => !directory.isAlive(id));
    const lost = this.#bulletins.latest?.lostVoters.filter((id) => id !== runtime.self.id) ?? [];
    const problems = [
      this.lostStore ?? (this.knowsOfQuorum ? undefined : founding.obstacle()),
      ...lost.map(storeLost),
      this.knowsOfQuorum &&
        !this.leader &&
        down.length > 0 &&
        `No majority of the voters can be reached. Bring back ${down.map(quote).join(' or ')}.`,
      ...(this.leader ? down.filter((id) => !directory.isCordoned(id)).map(voterDown) : []),
      this.#bulletins.conflict,
      storageProblem,
      ...rosterProblems(this.#bulletins.roster.members, directory, settings.evictAfterMs),
      this.isVoter &&
        isOn &&
        `After a recovery no lease is granted for ${waitMs || settings.maxLeaseTtlMs} ms. Wait for that.`,
      this.isVoter &&
        !isOn &&
        maxTtlMs > 0 &&
        maxTtlMs < waitMs &&
        down.length + lost.length > 0 &&
        ttlNotAgreed(maxTtlMs),
    ];
    return problems.filter((problem) => typeof problem === 'string');
  }
}

function storeLost(id: string): string {
  const [remove, add] = ['remove', 'add'].map((verb) => `"forge-cli quorum ${verb} ${shellWord(id)}"`);
  return `${quote(id)} has lost the store that it voted with, or has an older copy of it, so it does not vote. Run ${remove}, then ${add}. If no majority is left, run "forge-cli quorum recover" on a voter that still has its store.`;
}

/** It stays a voter after gossip has reaped or forgotten it, and the next restart of another may cost the majority. */
function voterDown(id: string): string {
  return `The voter ${quote(id)} is down, and still counts towards the size of a majority. Bring it back before you stop another, or run "forge-cli quorum remove ${shellWord(id)}".`;
}
