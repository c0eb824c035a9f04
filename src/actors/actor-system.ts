import { formatAddress, parseAddress } from '../protocol/core/address.js';
import { type Failure, QUORUM_OFF } from '../protocol/core/errors.js';
import { type Cases, handle, type OperationOwner, type Reply } from '../protocol/core/operations.js';
import type { Warning } from '../protocol/core/warnings.js';
import { LEAVE_LINGER_MS, type SavedState } from '../protocol/membership/io.js';
import type { MembershipCall } from '../protocol/membership/operations.js';
import type { MembershipEvent, ViewUpdate } from '../protocol/membership/view/feed.js';
import type { Directory } from '../protocol/messaging/context.js';
import type { HolderNotice, QuorumEvent } from '../protocol/quorum/io.js';
import type { QuorumCall } from '../protocol/quorum/operations.js';
import type { TokenSource } from '../protocol/quorum/succession.js';
import { ACTORS } from './definitions.js';
import type { MembershipReport, MembershipStart } from './membership/actor.js';
import { RouterActor } from './messaging/router-actor.js';
import type { NetworkOptions } from './network/actor.js';
import type { QuorumReport, QuorumStart } from './quorum/actor.js';
import type { ActorDefinition, Clock, Platform } from './runtime/platform.js';
import { type Supervision, Supervisor } from './runtime/supervisor.js';

/** The longest that any one step may hold up a stop. */
export const STOP_STEP_MS = 600;

export interface SystemOptions {
  readonly network: Omit<NetworkOptions, 'quorum'>;
  /** In `addr`, a port of 0 stands for the one that is bound, and so does no address at all. */
  readonly membership: MembershipStart;
  readonly quorum: Pick<QuorumStart, 'config' | 'dataDir' | 'deadSession' | 'lastSource'> | undefined;
}

export interface SystemListener {
  /** The members, as the events so far have them. */
  readonly directory: Directory;
  event(event: MembershipEvent | QuorumEvent | Warning): void;
  persist(state: SavedState): void;
  /** The table went with its actor. Returns the members that have been announced and not reaped. */
  viewLost(): Iterable<string>;
  tokenSource(source: TokenSource): void;
  leaseNotice(notice: HolderNotice): void;
  halt(failure: Failure): void;
}

/** A node's actors: it starts and stops them in order, routes each call to its owner, and takes in their reports. */
export class ActorSystem {
  readonly network: Supervisor<NetworkOptions, QuorumReport>;
  readonly membership: Supervisor<MembershipStart, MembershipReport>;
  readonly router: RouterActor;
  readonly #reports: Cases<MembershipReport | QuorumReport> = {
    view: ({ update }) => this.#read(update),
    emit: ({ event }) => this.listener.event(event),
    halt: ({ failure }) => this.listener.halt(failure),
    tokenSource: ({ source }) => {
      const { quorum } = this.network.options;
      this.network.amend({ quorum: quorum && { ...quorum, lastSource: source } });
      this.listener.tokenSource(source);
    },
    leaseNotice: ({ notice }) => this.listener.leaseNotice(notice),
    persist: ({ state }) => {
      this.membership.amend({ saved: state });
      this.listener.persist(state);
    },
  };
  readonly #clock: Clock;
  /** Members that a lost view held, and that the next has not announced yet. */
  readonly #unconfirmed = new Set<string>();
  isAlone = false;

  constructor(
    platform: Platform,
    { network, membership, quorum }: SystemOptions,
    private readonly listener: SystemListener,
  ) {
    const { cluster, id, boot } = membership;
    const supervision = (definition: ActorDefinition): Supervision<MembershipReport | QuorumReport> => ({
      definition,
      started: () => this.#link(platform, definition),
      report: (report) => handle(this.#reports, report),
      crashed: ({ message }) => {
        if (definition === ACTORS.membership) for (const known of listener.viewLost()) this.#unconfirmed.add(known);
        else this.router.link(undefined);
        listener.event({ event: 'warning', code: 'ACTOR_RESTARTED', message: `${message} It is being restarted.` });
      },
      gaveUp: (failure) => listener.halt(failure),
    });
    this.#clock = platform.clock;
    this.router = new RouterActor(platform, { cluster, id, boot }, listener.directory);
    const start = quorum && { cluster, id, boot, hasNewAddress: network.bind.port === 0, ...quorum };
    const hasQuorum = quorum !== undefined;
    this.network = new Supervisor(platform, { ...network, quorum: start }, supervision(ACTORS.network));
    this.membership = new Supervisor(platform, { ...membership, hasQuorum }, supervision(ACTORS.membership));
  }

  /** Where peers dial this node. */
  get addr(): string {
    const { bind } = this.network.options;
    const { host, port } = parseAddress(this.membership.options.addr, 0) ?? bind;
    return formatAddress({ host, port: port || bind.port });
  }

  /** A node with no seed may still find peers, by its disk or its store. */
  get #mayBeIntroduced(): boolean {
    const { backEnd = 'raft' } = this.network.options.quorum?.config ?? {};
    return backEnd !== 'raft' || this.membership.options.saved.peers.length > 0;
  }

  /** Starts all that can fail for a reason outside the node. No peer hears of it yet. */
  prepare(reply: Reply): void {
    this.network.start(reply);
  }

  begin(reply: Reply): void {
    this.membership.amend({ addr: this.addr });
    this.membership.start(reply);
  }

  route(owner: Exclude<OperationOwner, 'node'>, call: object, reply: Reply): void {
    if (owner === 'membership') this.membership.call(call, reply);
    else if (owner === 'network' || this.network.options.quorum) this.network.call(call, reply);
    else reply({ failure: QUORUM_OFF });
  }

  /** Hands over what this node leads, then tells the cluster that it is going. */
  sayGoodbye(done: () => void): void {
    this.#briefly('quorum', { type: 'retire' }, () =>
      this.#briefly('membership', { type: 'sayGoodbye' }, () =>
        this.#clock.at(this.#clock.nowMs + LEAVE_LINGER_MS, done),
      ),
    );
  }

  stop(reason: Failure, done: () => void): void {
    const actors = [this.membership, this.network];
    this.router.link(undefined);
    let running = actors.length;
    for (const actor of actors) actor.stop(reason, () => --running === 0 && done());
  }

  /** Directly, so that no heartbeat crosses the host's thread. Whichever actor starts last brings this about. */
  #link(platform: Platform, started: ActorDefinition): void {
    if (started === ACTORS.network) {
      const [here, there] = platform.link();
      this.network.client.attach(there, 'router');
      this.router.link(here);
    }
    if (!this.network.isRunning || !this.membership.isRunning) return;
    const [here, there] = platform.link();
    this.network.client.attach(here, 'membership');
    this.membership.client.attach(there, 'network');
  }

  /** Goes on when the call has ended, well or badly, or has taken too long. */
  #briefly(owner: 'quorum' | 'membership', call: QuorumCall | MembershipCall, next: () => void): void {
    let isOver = false;
    const proceed = (): void => {
      deadline.cancel();
      if (isOver) return;
      isOver = true;
      next();
    };
    const deadline = this.#clock.at(this.#clock.nowMs + STOP_STEP_MS, proceed);
    this.route(owner, call, proceed);
  }

  /** The host's end of the view feed. */
  #read(update: ViewUpdate): void {
    if ('id' in update) this.#unconfirmed.delete(update.id);
    if ('id' in update || update.event === 'joined') this.listener.event(update);
    else if (update.event === 'alone') this.isAlone = update.isAlone;
    else if (update.event === 'synced') for (const id of this.#unconfirmed) this.#read({ event: 'reaped', id });

    if (update.event === 'joined' || (this.isAlone && !this.#mayBeIntroduced)) this.router.step({ type: 'joined' });
    if (update.event === 'member' && update.status === 'DEAD' && update.previous !== 'DEAD' && update.reason !== 'left')
      this.router.step({ type: 'memberDied', id: update.id });
  }
}
