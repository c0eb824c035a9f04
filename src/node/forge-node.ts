import type { EventEmitter } from 'node:events';
import type { NodeEvent } from '../api/events.js';
import type { About, Explanation, GroupInfo, LeaseDetail } from '../api/operations.js';
import type { NodeOptions } from '../config/gen/options.js';
import type { Reloaded } from '../config/reload.js';
import type { ForgeError } from '../protocol/core/errors.js';
import type { Tags } from '../protocol/core/limits.js';
import type { Warning } from '../protocol/core/warnings.js';
import type { Diagnosis } from '../protocol/diagnostics/finding.js';
import type { KeyListing } from '../protocol/diagnostics/operations.js';
import type { Readiness } from '../protocol/diagnostics/readiness.js';
import type { LeaseEvent } from '../protocol/leases/holder.js';
import type { LeaseInfo } from '../protocol/leases/operations.js';
import type { JoinResult } from '../protocol/membership/joining/joiner.js';
import type { Joined } from '../protocol/membership/view/feed.js';
import type { DetectorFigures, Member } from '../protocol/membership/view/listing.js';
import type { Owner } from '../protocol/membership/view/pick.js';
import type { MemberChange, Reaped } from '../protocol/membership/view/status.js';
import type { LeaderChange } from '../protocol/quorum/known-leader.js';
import type { QuorumStatus, Recovery } from '../protocol/quorum/operations.js';
import type { RosterChange } from '../protocol/roster/known-roster.js';
import type { Roster } from '../protocol/roster/operations.js';
import type { MessageMethods } from './messages.js';
import type { WaitOptions, WorkMethods } from './work.js';

/** What a node needs of a pino logger. Each event is one call. */
export interface Logger {
  info(event: object): void;
  warn(event: object): void;
  error(event: object): void;
}

/** What a node needs of a prom-client `Registry`. */
export interface MetricsRegistry {
  getSingleMetric(name: string): unknown;
  registerMetric(metric: never): void;
  removeSingleMetric(name: string): void;
}

/** Settings, also as people write them: `'10s'` for a duration, `'a, b'` for a list, and a number or a boolean as a tag. */
export type Plain<Options> = {
  [Key in keyof Options]: Key extends `${string}Ms` | 'seeds' | 'keys' | 'voters' | 'etcd'
    ? Options[Key] | string
    : Key extends 'tags'
      ? Record<string, string | number | boolean> | string | undefined
      : Key extends 'gossip' | 'detector' | 'quorum'
        ? Plain<Options[Key]>
        : Options[Key];
};

/** What `startNode` takes: the keys of node.json, and the application's own logger and registry. */
export interface StartOptions extends Plain<NodeOptions> {
  /** A pino logger, which gets every event. Its own level counts, and not `logLevel`. */
  logger?: Logger | undefined;
  /** A prom-client registry, which has the node's metrics until it stops. */
  registry?: MetricsRegistry | undefined;
}

/** Each event's name, and what its listener is given. */
export interface NodeEventMap {
  member: [event: MemberChange];
  reaped: [event: Reaped];
  joined: [event: Joined];
  leader: [event: LeaderChange];
  roster: [event: RosterChange];
  lease: [event: LeaseEvent];
  warning: [event: Warning];
  /** Each of the events above, in order. */
  event: [event: NodeEvent];
  /** With an error if the node had to stop. */
  stopped: [error?: ForgeError];
}

export interface PickOptions {
  /** Only members that have all of these. */
  readonly tags?: Tags;
}

export interface CordonOptions {
  /** Why, for everyone to see. Left out, a member that is cordoned already keeps its reason. */
  readonly reason?: string;
}

export interface RecoverOptions {
  /** Without it, the call only says what a recovery would do. */
  readonly confirm?: boolean;
  /** Default: the Unix time in seconds, so that it outranks recoveries that this node has missed. */
  readonly generation?: number;
}

/** Where the daemon is. With neither, it is found as forge-cli finds it: by `FORGE_CONFIG`, or else node.json. */
export interface ConnectOptions {
  /** The daemon's config file. */
  readonly config?: string;
  /** The daemon's data directory. */
  readonly dataDir?: string;
}

/** A running node: one in this process, from `startNode`, or the host's daemon, from `connect`. */
export interface ForgeNode extends EventEmitter<NodeEventMap>, WorkMethods, MessageMethods, AsyncDisposable {
  readonly id: string;
  /** Where peers dial this node. With port 0 in `bind`, it has the port that was picked. */
  readonly addr: string;
  /** Where the read-only listener is, if `http` is set. With port 0, it has the port that was picked. */
  readonly httpAddr: string | undefined;
  /** The roster, the leases and the voters. Reading it throws `QUORUM_OFF` on a node that has no `quorum` setting. */
  readonly quorum: QuorumHandle;
  /** Who this node is, and whether it has joined. */
  about(): About;
  /** Resolves once a peer has answered and this node's id has proved to be free. */
  joined(options?: WaitOptions): Promise<void>;
  /** Whether this node should be sent work, as `/readyz` answers it. It never rejects: a node that has stopped is not ready. */
  readiness(): Promise<Readiness>;
  /** Every member, this node included, sorted by id. */
  members(): Promise<Member[]>;
  /**
   * Up to `count` members that own a key, best first, of those that are not DEAD, not cordoned and ready.
   * Nodes with the same view agree, but views can differ: for exactly one owner, take a lease.
   *
   * @example
   * const [owner] = node.pick('customer-42', 1, { tags: { role: 'cache' } });
   */
  pick(key: string, count?: number, options?: PickOptions): Owner[];
  /** Why a member has its status: it asks the member's watchers what they see. */
  explain(id: string): Promise<Explanation>;
  /** Checks the links among up to 16 members, and compares their settings and keys. It takes up to 5 s. */
  doctor(): Promise<Diagnosis>;
  /** The fingerprint of each key, and who holds it. */
  keys(): Promise<KeyListing>;
  /** What this node's detector holds on each peer that it has heard. */
  detectorFigures(): Promise<DetectorFigures[]>;
  /** Announces maintenance on any known member. It lasts through restarts, until `uncordon`. */
  cordon(id: string, options?: CordonOptions): Promise<void>;
  /** Ends a member's maintenance. */
  uncordon(id: string): Promise<void>;
  /** Drops a DEAD member, and its cordon, from every node's table, and takes it off the roster. */
  forget(id: string): Promise<void>;
  /** Replaces all of this node's tags. */
  setTags(tags: Tags): Promise<void>;
  /** Sets some tags and removes others in one change, and resolves with all of them. */
  editTags(set: Tags, remove?: readonly string[]): Promise<Tags>;
  /** Tells the cluster whether this node wants work. */
  setReady(ready: boolean): Promise<void>;
  /** Calls these addresses now. Rejects with `JOIN_FAILED` if none answers. */
  join(addrs: readonly string[]): Promise<JoinResult>;
  /** Reads the settings again, and applies the keys, tags, seeds and log level. If any setting is bad, nothing changes. */
  reload(): Promise<Reloaded>;
  /** Drains its work, releases its leases, tells the cluster that it is going, then frees every thread and port. After `connect`, it ends only this client. */
  stop(): Promise<void>;
  /** Stops the node for good: it also leaves the roster at once. If no majority can record that, it rejects and runs on. */
  leave(): Promise<void>;
}

/** A node's quorum: `node.quorum`. Without a majority, a change rejects with `NO_QUORUM` or `OUTCOME_UNKNOWN`. */
export interface QuorumHandle {
  /** The leader, the voters, and what is wrong. */
  status(): Promise<QuorumStatus>;
  /** The latest committed roster that this node has heard of. It needs no majority, and may lag. */
  roster(): Promise<Roster>;
  /** Every lease that is held, sorted by name. */
  leases(): Promise<LeaseInfo[]>;
  /** One lease: its holder, its waiters and its last holders. */
  lease(name: string): Promise<LeaseDetail>;
  /** Ends a lease's renewals, and resolves with whose it was. A rival starts only once that is safe. */
  revoke(name: string): Promise<LeaseInfo>;
  /** Every group of shards with its owners, or only the one named. */
  groups(name?: string): Promise<GroupInfo[]>;
  /** Forgets a group that runs nowhere, so that its name can have another count. */
  dropGroup(name: string): Promise<void>;
  /** Forgets the last run of a schedule or a cooldown that runs nowhere. */
  dropSchedule(name: string): Promise<void>;
  /** Takes a DEAD member off the roster now. */
  evict(id: string): Promise<void>;
  /** Hands leadership to this voter, or to the fittest other one. */
  transfer(id?: string): Promise<void>;
  /** Makes a running member a voter, once it has caught up. */
  addVoter(id: string): Promise<void>;
  /** Takes a voter's vote away. It stays a member. */
  removeVoter(id: string): Promise<void>;
  /** Makes this node the only voter, for when a majority is gone for good. */
  recover(options?: RecoverOptions): Promise<Recovery>;
}
