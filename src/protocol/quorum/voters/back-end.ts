import { ForgeError } from '../../core/errors.js';
import { bootstrapGeneration } from '../../core/fencing.js';
import type { Inbound } from '../../core/network.js';
import { type Cases, handle } from '../../core/operations.js';
import type { Random } from '../../core/random.js';
import type { RaftHost } from '../../raft/host.js';
import type { Progress } from '../../raft/progress.js';
import { Raft } from '../../raft/raft.js';
import { BLANK, type Stored } from '../../raft/stored.js';
import type { BackEnd, BackEndInput, QuorumComponents } from '../back-end.js';
import type { LogCommand } from '../commands.js';
import { firstCommands } from '../features.js';
import { sendTo, type VoterContext } from '../io.js';
import type { Hello } from '../messages.js';
import type { QuorumStatus } from '../operations.js';
import { Quorum, type QuorumOptions } from '../quorum.js';
import type { VoterSettings } from '../settings.js';
import { Bootstrap } from './bootstrap.js';
import { ConfigurationChanges } from './configuration-changes.js';
import { KnownQuorum } from './known-quorum.js';
import { LeaderCrash } from './leader-crash.js';
import { Recoverer } from './recovery.js';
import { Startup } from './startup.js';
import { RaftTerm } from './term.js';

export interface VoterOptions extends QuorumOptions<VoterSettings> {
  /** Without one it can hold leases and read the roster, but never vote. */
  readonly hasDisk: boolean;
  readonly stored: Stored<LogCommand> | undefined;
  /** Its port was drawn just now, so no earlier quorum can be looking for it there. */
  readonly hasNewAddress?: boolean;
}

const BOOTSTRAP_PATIENCE_MS = 5000;

export function quorumOnVoters(options: VoterOptions, random: Random, nowMs: number): Quorum<Voters, VoterSettings> {
  const { stored, settings } = options;
  if (stored && stored.hard.group !== BLANK && stored.hard.generation < settings.generation) {
    const problem = `This node's Raft store is of generation ${stored.hard.generation}, and "quorum.generation" is ${settings.generation}`;
    throw new ForgeError(
      'CONFIG_INVALID',
      `${problem}. To bootstrap the new generation, delete raft.mdb in its "dataDir". Otherwise lower the setting.`,
    );
  }
  return new Quorum(options, random, nowMs, (context, components) => new Voters(context, components, options));
}

/** The back end of embedded Raft voters, on a node that votes or not. */
export class Voters implements BackEnd {
  readonly raft: Raft<LogCommand>;
  readonly standing: KnownQuorum;
  readonly handlers: BackEnd['handlers'];
  readonly readers: BackEnd['readers'];
  readonly #startup: Startup;
  readonly #bootstrap: Bootstrap;
  readonly #crash: LeaderCrash;
  readonly #inputs: Cases<BackEndInput> = {
    view: () => {
      this.#bootstrap.viewChanged();
      this.#crash.viewChanged();
    },
    streamEnded: ({ route, end }) => this.#crash.streamEnded(route.addr, end),
    outdatedPeer: ({ id }) => this.components.outdated.heard(id),
    holderRenews: () => this.#startup.holderRenews(),
  };
  #changes: ConfigurationChanges | undefined;
  #group = BLANK;
  #rosterEpoch = 0;

  constructor(
    private readonly context: VoterContext,
    private readonly components: QuorumComponents,
    { hasDisk, stored, hasNewAddress = false }: VoterOptions,
  ) {
    const { runtime, settings, view, state } = context;
    const { announcements, contact, hellos, leader, outdated } = components;
    const host: RaftHost<LogCommand> = {
      runtime,
      settings,
      stateMachine: state,
      send: (to, message) => sendTo(context, to, message),
      persist: (write) =>
        context.askStore(write, (outcome) =>
          'value' in outcome ? raft.replica.stored() : raft.replica.storeFailed(outcome.failure.message),
        ),
      mayCampaign: () => this.#startup.isAwake && !leader.isRetired && known.isVoter,
      hasLowPriority: () => view.isCordoned(runtime.self.id),
    };
    const raft: Raft<LogCommand> = new Raft(host, stored);
    const known: KnownQuorum = new KnownQuorum(context, raft, announcements, contact);
    const recoverer = new Recoverer(context, { raft, known, announcements, contact, hellos, outdated });
    const generation = bootstrapGeneration(settings.generation, context.wallClockMs());
    this.raft = raft;
    this.standing = known;
    this.#startup = new Startup(context, raft.replica, hasNewAddress);
    this.#crash = new LeaderCrash(context, raft, hellos);
    this.#bootstrap = new Bootstrap(context, hellos, raft.replica.hard.store, {
      isBlank: () => this.#startup.isAwake && !known.knowsOfQuorum && !outdated.problem,
      bootstrap: (configuration) =>
        raft.bootstrap(generation, [configuration, ...firstCommands(generation, settings.maxLeaseTtlMs, [])]),
    });
    this.handlers = {
      retire: () => (reply) => leader.retire(raft.leadership !== undefined, reply),
      startRecovery: (request) => (reply) => {
        const message = 'This node has no "dataDir", which a voter needs. Run this on one that has.';
        if (hasDisk) recoverer.recover(request, reply);
        else reply({ failure: { code: 'VOTER_CHANGE_REFUSED', message } });
      },
    };
    this.readers = {
      raft: (message, { from, route }) =>
        hasDisk && raft.receive(message, from, (answer) => runtime.send(route, from, answer)),
      handover: (handover) => leader.handedOver.receive(handover, raft.replica.hard, runtime.nowMs),
      hello: (hello, source) => this.#answerHello(hello, source, hasDisk && hello.needsStore),
    };
    runtime.every(settings.electionTimeoutMs, () => this.#warnIfStuck());
  }

  status(): QuorumStatus {
    const { outdated, calls } = this.components;
    const { knowsOfQuorum, lostStore } = this.standing;
    const obstacle = knowsOfQuorum || lostStore ? undefined : this.#bootstrap.obstacle();
    return this.standing.describe([outdated.problem ?? obstacle, calls.route.problem]);
  }

  admits(): boolean {
    return true;
  }

  observe(input: BackEndInput): void {
    handle(this.#inputs, input);
  }

  review(): void {
    const { raft, standing: known } = this;
    const { hard } = raft.replica;
    if (hard.group !== BLANK && !hard.isSuperseded && known.generation > hard.generation) raft.supersede();
    // Not before it would have heard of a recovery.
    if (this.#startup.hasMissedNothing || this.components.announcements.latest) raft.leadIfSoleVoter();
    this.#lead();
    const { group, generation } = known.lineage;
    // A superseded quorum hands out nothing more.
    if (group !== this.#group && generation === known.generation)
      this.context.runtime.perform({ type: 'tokenSource', source: { origin: `raft ${group}`, generation } });
    this.#group = group;
  }

  settle(): void {
    const { leader } = this.components;
    const { replica } = this.raft;
    const { epoch } = this.context.state.roster;
    // So that a restarted voter can show the roster before there is a leader.
    if (epoch !== this.#rosterEpoch) replica.persistCommitIndex();
    this.#rosterEpoch = epoch;
    this.raft.settle();
    // It stays to vote for its successor. If nobody could take over, the releases that it has answered must be stored.
    const isDone = !this.raft.leadership || replica.commitIndex === replica.log.lastIndex;
    if (leader.isRetired && isDone && this.standing.presumedLeader) leader.succeeded();
  }

  /** It hands over if it is cordoned, stopping or unable to write. */
  #lead(): void {
    const { runtime, view } = this.context;
    const { leader, hellos } = this.components;
    const { leadership, replica } = this.raft;
    const shouldGo = leader.isRetired || view.isCordoned(runtime.self.id) || replica.storageProblem;
    if (shouldGo && leader.service?.term.isValid && leadership?.isSole) this.#changes?.transferToFittest();
    leader.review();
    if (!leadership?.isServing || (!leader.service && replica.commitIndex < replica.log.lastIndex)) return;
    if (!leader.service) {
      const term = new RaftTerm(this.context, replica, leadership);
      const transferTo = (successor: Progress<LogCommand>): void => {
        const handovers = leader.service?.wrapUp() ?? [];
        leadership.transferTo(successor);
        for (const handover of handovers) sendTo(this.context, successor.voter.id, handover);
      };
      this.#changes = new ConfigurationChanges(term, hellos, transferTo);
      leader.begin(term, this.#changes.handlers);
    }
    const lostVoters = leadership.followers.filter(({ isLost }) => isLost).map(({ voter }) => voter.id);
    leader.announce({ voters: replica.committedConfiguration.voters, lostVoters });
  }

  #answerHello({ nonce }: Hello, { from, route }: Inbound, offersStore: boolean): void {
    const { runtime, settings } = this.context;
    const { replica } = this.raft;
    if (offersStore && replica.hard.promiseMs === 0) replica.update({ promiseMs: settings.electionTimeoutMs });
    replica.whenDurable(() => {
      const { generation, group, store } = replica.hard;
      const { knowsOfQuorum, isVoter, leader } = this.standing;
      runtime.send(route, from, {
        type: 'helloReply',
        nonce,
        generation,
        group,
        store: offersStore ? store : 0,
        knowsOfQuorum,
        listedVoters: settings.voters,
        featureLevel: settings.featureLevel,
        leader: (isVoter && leader) || '',
      });
    });
  }

  #warnIfStuck(): void {
    const { runtime } = this.context;
    const { lostStore, knowsOfQuorum } = this.standing;
    const isOverdue = !knowsOfQuorum && this.#startup.uptimeMs > BOOTSTRAP_PATIENCE_MS;
    const obstacle = isOverdue && (this.components.outdated.problem ?? this.#bootstrap.obstacle());
    if (lostStore) runtime.warn('VOTER_STORE_LOST', lostStore);
    else if (obstacle) runtime.warn('QUORUM_NOT_FOUNDED', obstacle);
  }
}
