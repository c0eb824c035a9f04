import { quote, shellWord } from '../../core/text.js';
import { ttlNotAgreed } from '../../leases/embargo.js';
import type { Raft } from '../../raft/raft.js';
import { BLANK, type Lineage, type Voter } from '../../raft/stored.js';
import { rosterProblems } from '../../roster/policy.js';
import type { LeaderAnnouncements } from '../announcements.js';
import type { Standing } from '../back-end.js';
import type { LogCommand } from '../commands.js';
import type { VoterContext } from '../io.js';
import type { LeaderContact } from '../leader-contact.js';
import type { QuorumStatus } from '../operations.js';
import { upgradeNeeded } from './term.js';

/** Where this node stands, from its own log and from what gossip has brought, whichever is later. */
export class KnownQuorum implements Standing {
  constructor(
    private readonly context: VoterContext,
    private readonly raft: Raft<LogCommand>,
    private readonly announcements: LeaderAnnouncements,
    private readonly contact: LeaderContact,
  ) {}

  get knowsOfQuorum(): boolean {
    return this.raft.replica.hard.group !== BLANK || this.announcements.latest !== undefined;
  }

  get generation(): number {
    const { generation, isSuperseded } = this.raft.replica.hard;
    return Math.max(generation + Number(isSuperseded), this.announcements.latest?.generation ?? 0);
  }

  get lineage(): Lineage {
    const { hard } = this.raft.replica;
    const announcement = this.announcements.latest;
    return announcement && (hard.group === BLANK || announcement.generation > hard.generation) ? announcement : hard;
  }

  /** A voter that is removed is sent no more entries, and learns of it only from an announcement. */
  get voters(): readonly Voter[] {
    const { log, hard } = this.raft.replica;
    const announcement = this.announcements.latest;
    if (!announcement) return log.voters;
    const order =
      announcement.generation - hard.generation ||
      announcement.term - log.lastTerm ||
      announcement.index - log.lastIndex;
    return order > 0 || hard.group === BLANK ? announcement.voters : log.voters;
  }

  get relays(): string[] {
    return this.voters.map(({ id }) => id);
  }

  get isVoter(): boolean {
    const { replica } = this.raft;
    return !replica.hard.isSuperseded && this.voters.some((voter) => replica.isSelf(voter));
  }

  /** Where this node's calls go. A node that does not vote takes it from the announcement, unless gossip speaks against that. */
  get presumedLeader(): string | undefined {
    const { runtime, view } = this.context;
    if (this.raft.leadership?.isServing) return runtime.self.id;
    if (this.isVoter) return this.raft.heardLeader;
    const leader = this.announcements.latest?.leader;
    if (!leader || leader === runtime.self.id || view.statusOf(leader) === 'DEAD') return undefined;
    const counts = ({ id }: Voter): number => Number(id !== runtime.self.id && view.isAlive(id));
    return this.raft.replica.majorityValue(counts, this.voters) >= 1 ? leader : undefined;
  }

  /** Only on recent word from it. */
  get leader(): string | undefined {
    return this.isVoter || this.contact.hasHeardFrom(this.lineage.group) ? this.presumedLeader : undefined;
  }

  /** As `leader`, but a node that was elected early does not name itself while the last leader still might. */
  get namedLeader(): string | undefined {
    const { leadership } = this.raft;
    return leadership && !leadership.isSole ? undefined : this.leader;
  }

  get term(): number {
    return this.isVoter ? this.raft.replica.hard.term : (this.announcements.latest?.term ?? 0);
  }

  /** Gives the remedy, if this node is listed as a voter with a store that it no longer has. */
  get lostStore(): string | undefined {
    const { id } = this.context.runtime.self;
    const isListed =
      this.voters.some((voter) => voter.id === id) || (!this.announcements.latest && this.raft.isMisnamed);
    const isSuperseded = !this.announcements.latest && this.raft.replica.hard.isSuperseded;
    if (!isListed || this.isVoter || isSuperseded) return undefined;
    const doubt =
      ' If it was another voter that was restored, this one may have the sound log: stop the others, and recover here.';
    return storeLost(id) + (this.raft.replica.hard.isDisowned ? doubt : '');
  }

  /** `problems` are those that other components know of. */
  describe(problems: readonly (string | undefined)[]): QuorumStatus {
    const { settings, view } = this.context;
    const { leadership, isCampaigning } = this.raft;
    const { leader, isVoter } = this;
    const voters = this.voters.length > 0 ? this.voters.map(({ id }) => id) : settings.voters;
    const asVoter = leadership?.isSole ? 'leader' : leadership || isCampaigning ? 'candidate' : 'follower';
    return {
      role: isVoter ? asVoter : 'member',
      term: this.term,
      leader: this.namedLeader ?? null,
      voters: voters.toSorted(),
      quorate: leader !== undefined,
      generation: this.generation,
      missing: view.missingAmong([...voters, ...this.announcements.roster.members]),
      problems: this.#problems(voters, problems),
    };
  }

  #problems(voters: readonly string[], others: readonly (string | undefined)[]): string[] {
    const { runtime, settings, view } = this.context;
    const { leadership, replica } = this.raft;
    const outdated = leadership?.votersBelow(replica.log.configuration.featureLevel) ?? [];
    const { isOn, waitMs, maxTtlMs } = this.context.state.leases.embargo;
    const down = voters.filter((id) => !view.isAlive(id));
    const lost = this.announcements.latest?.lostVoters.filter((id) => id !== runtime.self.id) ?? [];
    const isLeaderless = this.knowsOfQuorum && !this.leader && down.length > 0;
    const awaitsVoter = !isOn && maxTtlMs > 0 && maxTtlMs < waitMs && down.length + lost.length > 0;
    const embargoMs = waitMs || settings.maxLeaseTtlMs;
    const problems = [
      this.lostStore,
      ...others,
      ...lost.map(storeLost),
      isLeaderless && `No majority of the voters can be reached. Bring back ${down.map(quote).join(' or ')}.`,
      ...(this.leader ? down.filter((id) => !view.isCordoned(id)).map(voterDown) : []),
      this.announcements.conflict,
      replica.storageProblem,
      outdated.length > 0 && upgradeNeeded(outdated),
      ...rosterProblems(this.announcements.roster.members, view, settings.evictAfterMs),
      this.isVoter && isOn && `After a recovery no lease is granted for ${embargoMs} ms. Wait for that.`,
      this.isVoter && awaitsVoter && ttlNotAgreed(maxTtlMs),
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
