import { hashText } from '../../protocol/core/hash.js';
import type { Message } from '../../protocol/core/network.js';
import { compareText } from '../../protocol/core/text.js';
import type { QuorumPayload } from '../../protocol/quorum/messages.js';
import type { VoterSettings } from '../../protocol/quorum/settings.js';
import type { Cluster } from '../cluster.js';
import type { SimLease } from '../holder.js';
import type { SimNode } from '../node.js';
import { type SimStore, STORE_HOST } from '../store.js';
import { Violation } from './faults.js';

// These judge from the wire, the disks, the logs and true time. They share no logic with the protocol.

/** Longer than a stream takes to be dialled again after a fault. */
const CALM_MS = 6000;
const VIEW_LAG_MS = 8000;
/** Twice the most that a snapshot holds in these runs. */
const SNAPSHOT_ROWS = 40;

/** Watches every step of every node's quorum, throughout a run. */
export class QuorumCheckers {
  /** Each of these maps holds facts that may be seen again and again, but never differently. */
  readonly #leaders = new Map<string, string>();
  readonly #votes = new Map<string, string>();
  readonly #entries = new Map<string, string>();
  readonly #committed = new Map<string, string>();
  readonly #states = new Map<string, string>();
  readonly #seen = new Map<object, { lastIndex: number; lastTerm: number; commit: number }>();
  readonly #lastLeases = new Map<string, SimLease>();
  /** For each history, since a recovery begins another, and then by the term in which it was seen. */
  readonly #highestCommits = new Map<number, number[]>();
  readonly #agreedAtMs = new Map<object, number>();
  #restored: { readonly store: number; readonly term: number; readonly atLeaderMs: number } | undefined;
  #leaderTerm:
    | { readonly node: SimNode; readonly term: number; readonly highestTerm: number; calmSinceMs: number }
    | undefined;

  constructor(private readonly cluster: Cluster) {
    cluster.eavesdroppers.add((node, message) => this.#checkMessage(node, message));
    cluster.onStep = (node) => {
      if (cluster.store) this.#checkStore(node, cluster.store);
      else this.#checkLog(node);
      this.#checkLeaderLease(node);
      this.#checkLeaderTerm();
    };
  }

  /** Call whenever a holder is told that it has a lease. */
  granted(lease: SimLease): void {
    const last = this.#lastLeases.get(lease.name);
    const { name, node, token = 0 } = lease;
    if (last?.isValid)
      throw new Violation('no two leases on a name overlap', `${last.node.host} and ${node.host} both hold ${name}`);
    if ((last?.token ?? 0) >= token)
      throw new Violation('tokens only rise', `${name} went from ${last?.token} to ${token}`);
    this.#lastLeases.set(lease.name, lease);
    lease.onRenewed = () => {
      if (lease.failure || (lease.isValid && this.#lastLeases.get(name) !== lease))
        throw new Violation('a lease that has ended stays so', `${name} was renewed on ${node.host} with ${token}`);
    };
  }

  /** Call when an operator does something that may rightly end a leader's term. */
  excuseLeader(): void {
    if (this.#leaderTerm) this.#leaderTerm.calmSinceMs = this.cluster.clock.nowMs;
  }

  /** Call when a store has been set back to before something that this leader knows it to have acknowledged. */
  restored(store: number, { quorum, process }: SimNode): void {
    this.#restored = { store, term: quorum.raft.replica.hard.term, atLeaderMs: process.nowMs };
  }

  #checkMessage(node: SimNode, { body, to }: Message<QuorumPayload>): void {
    if (body.type !== 'raft') return;
    const { payload, term, group, fromStore } = body;
    if (payload.type === 'appendEntries')
      agree(this.#leaders, `term ${term} of ${group}`, node.id, 'one leader per term');
    if ('acknowledged' in payload)
      this.#checkKnown(node, to, 'entries' in payload ? payload.entries.map(({ change }) => change) : payload.changes);
    const restored = this.#restored;
    if (payload.type === 'appendEntriesResponse' && restored?.store === fromStore && restored.term === term) {
      if (payload.sentAtMs > restored.atLeaderMs)
        throw new Violation('a store that went back stops counting', `${node.host} still answers its leader`);
    }
    if (!('isPreVote' in payload) || payload.isPreVote) return;
    const candidate = payload.type === 'requestVoteResponse' ? to : node.id;
    const onDisk = node.spec.disk.raft?.hard;
    const vote = `the vote of store ${fromStore} in term ${term} of ${group}`;
    agree(this.#votes, vote, candidate, 'no vote is cast twice');
    if (!onDisk || onDisk.term < term || (onDisk.term === term && onDisk.votedFor !== candidate)) {
      throw new Violation('a vote survives a power cut', `${node.host} voted in term ${term} before its disk said so`);
    }
  }

  /** A voter by both logs: a removed one's own may still list it, and a first voter's is blank until its first snapshot. */
  #checkKnown(leader: SimNode, to: string, changes: readonly { type: string }[]): void {
    const { spec, quorum } = this.cluster.node(to);
    const { commandLevels, featureLevel } = spec.quorum as VoterSettings;
    const isVoter = quorum.raft.replica.isVoter && leader.quorum.raft.replica.log.voters.some(({ id }) => id === to);
    const unknown = changes.find(({ type }) => commandLevels[type as keyof typeof commandLevels] > featureLevel);
    if (unknown && isVoter)
      throw new Violation('no voter is sent an entry that it does not know', `${to} was sent a ${unknown.type}`);
  }

  /** Call every so often. A copy may lag, and keeps what it had for a few seconds after a reset. */
  checkViews(): void {
    const { nodes, up, clock } = this.cluster;
    for (const node of up) {
      const statusesOf = (id: string): unknown[] => [
        node.quorum.machine.view.statusOf(id),
        node.members().find((member) => member.id === id)?.status,
      ];
      const differing = node.isWell && nodes.find(({ id }) => new Set(statusesOf(id)).size > 1);
      if (!differing || !this.#agreedAtMs.has(node.membership)) this.#agreedAtMs.set(node.membership, clock.nowMs);
      else if (clock.nowMs - (this.#agreedAtMs.get(node.membership) as number) > VIEW_LAG_MS)
        throw new Violation(
          'the quorum follows the view',
          `on ${node.host}, ${differing.id} is ${statusesOf(differing.id).join(' and ')}`,
        );
    }
  }

  #checkLog(node: SimNode): void {
    const { machine } = node.quorum;
    const { log, commitIndex: commit, committedConfiguration, hard } = node.quorum.raft.replica;
    const { lastIndex, lastTerm } = log;
    const seen = this.#seen.get(machine) ?? { lastIndex: 0, lastTerm: 0, commit: 0 };
    if (seen.lastIndex === lastIndex && seen.lastTerm === lastTerm && seen.commit === commit) return;
    this.#seen.set(machine, { lastIndex, lastTerm, commit });

    for (let index = Math.max(seen.commit, log.snapshot.index) + 1; index <= lastIndex; index++) {
      const entry = log.at(index);
      const content = `${canonical(entry)} after term ${log.termAt(index - 1)}`;
      agree(this.#entries, `entry ${index} of term ${entry?.term} of ${hard.group}`, content, 'logs match');
      if (index <= commit)
        agree(this.#committed, `entry ${index} of ${hard.group}`, content, 'nothing committed is lost');
    }
    this.#checkState(node, hard, commit, committedConfiguration);
  }

  #checkStore(node: SimNode, { rows }: SimStore): void {
    const { leadership } = node.quorum;
    if (leadership) this.#checkState(node, leadership.position, leadership.commitIndex);
    if (rows.size > (node.spec.quorum as VoterSettings).compactAfterEntries + SNAPSHOT_ROWS)
      throw new Violation('a store stays small', `it has ${rows.size} rows`);
  }

  #checkState(
    { quorum }: SimNode,
    { group, term }: { group: number; term: number },
    commit: number,
    more?: object,
  ): void {
    const { roster, leases } = quorum.machine.state;
    const grants = [...leases.grants.values()].reduce((sum, grant) => sum + hashOf(grant), 0);
    const state = canonical([roster.epoch, [...roster.members].sort(), grants, more]);
    agree(this.#states, `the state at ${commit} of ${group}`, state, 'nothing committed is lost');
    const byTerm = this.#highestCommits.get(group) ?? [];
    byTerm[term] = Math.max(byTerm[term] ?? 0, commit);
    this.#highestCommits.set(group, byTerm);
  }

  #checkLeaderLease(node: SimNode): void {
    const { leadership, holdsLease } = node.quorum;
    if (!leadership || !holdsLease) return;
    const rival = this.cluster.up.find((other) => other !== node && other.quorum.holdsLease);
    if (rival) throw new Violation('no two leader leases overlap', `${node.host} and ${rival.host} both hold one`);
    const { position: hard, lastIndex } = leadership;
    // One that was wrongly thought to have crashed may lack what a later term has committed.
    const byTerm = this.#highestCommits.get(hard.group) ?? [];
    const committed = byTerm.slice(0, hard.term + 1).reduce((a, b) => Math.max(a, b), 0);
    if (lastIndex < committed)
      throw new Violation('nothing committed is lost', `${node.host} leads with ${lastIndex} of ${committed} entries`);
    if (this.#leaderTerm?.node === node && this.#leaderTerm.term === hard.term) return;
    const highestTerm = Math.max(...this.cluster.nodes.map(({ quorum }) => quorum.machine.backEnd.standing.term));
    this.#leaderTerm = { node, term: hard.term, highestTerm, calmSinceMs: this.cluster.clock.nowMs };
  }

  /** What Pre-Vote and a challenge are for: a node that is cut off, or returns, must not unseat a leader that is doing well. */
  #checkLeaderTerm(): void {
    const leaderTerm = this.#leaderTerm;
    if (!leaderTerm) return;
    const { nowMs } = this.cluster.clock;
    const { node, term, highestTerm } = leaderTerm;
    if (!this.#isCalm(node)) leaderTerm.calmSinceMs = nowMs;
    if (node.quorum.holdsLease) return;
    this.#leaderTerm = undefined;
    const isInSameTerm = this.cluster.store ? node.quorum.leadership : node.quorum.raft.replica.hard.term === term;
    if (nowMs - leaderTerm.calmSinceMs < CALM_MS || isInSameTerm) return;
    // A campaign that won its pre-vote before this term began, and was cut off halfway, is within the rules.
    if (highestTerm > term) return;
    throw new Violation('a healthy leader is not unseated', `${node.host} lost term ${term} with a majority beside it`);
  }

  #isCalm(leader: SimNode): boolean {
    const { network, store, nodes } = this.cluster;
    const { links } = network;
    const voters = store ? nodes : leader.quorum.raft.replica.log.voters;
    // On a store one member's word of a crash is enough, and a firewall can forge that.
    const isForged = [...links.cuts].some(({ rejects }) => rejects);
    // Its lease must span two round trips to the store.
    const isNear = !links.isCut(leader.host, STORE_HOST) && links.linkProfile.delayMs < 50;
    const isStoreCalm = !store || (store.isSound && isNear && !isForged);
    const isSound = ({ isWell, spec, host }: SimNode): boolean =>
      isWell && spec.disk.isSound && (host === leader.host || !links.isCut(host, leader.host));
    const well = voters.filter(({ id }) => isSound(this.cluster.node(id)));
    return isStoreCalm && links.linkProfile.loss === 0 && isSound(leader) && 2 * well.length > voters.length;
  }
}

function agree(facts: Map<string, string>, subject: string, value: string, rule: string): void {
  const known = facts.get(subject) ?? value;
  if (known !== value) throw new Violation(rule, `${subject} was ${known}, and is now ${value}`);
  facts.set(subject, value);
}

const hashes = new WeakMap<object, number>();

/** Kept, because each commit looks at every lease again. */
function hashOf(value: object): number {
  const hash = hashes.get(value) ?? hashText(canonical(value));
  hashes.set(value, hash);
  return hash;
}

/** The same text whatever order the fields were set in. */
function canonical(value: unknown): string {
  return JSON.stringify(value, (_, part) =>
    part?.constructor === Object
      ? Object.entries(part)
          .filter(([, field]) => field !== undefined)
          .sort(([a], [b]) => compareText(a, b))
      : part,
  );
}
