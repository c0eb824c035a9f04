import * as v from 'valibot';
import type { Supervisor } from '../actors/actor-system.js';
import type { Snapshot } from '../actors/membership/snapshot.js';
import { type Config, resolveConfig } from '../config/config.js';
import type { Source } from '../config/file.js';
import { planReload, type Reloaded } from '../config/reload.js';
import { seedsSchema } from '../config/schema.js';
import { withUserKey } from '../config/user-key.js';
import { ForgeError, missingMember } from '../protocol/core/errors.js';
import { refuseIf } from '../protocol/core/limits.js';
import { only } from '../protocol/core/schemas.js';
import type { Diagnosis, KeyListing } from '../protocol/diagnostics/diagnostics.js';
import type { Evidence } from '../protocol/diagnostics/evidence.js';
import { withQuorumFindings } from '../protocol/diagnostics/finding.js';
import { History, type MemberHistory } from '../protocol/diagnostics/history.js';
import type { JoinResult } from '../protocol/membership/joining/joiner.js';
import type { DetectorFigures, Member } from '../protocol/membership/view/listing.js';
import { type Owner, Picker } from '../protocol/membership/view/pick.js';
import { NO_TAGS, type Tags } from '../protocol/membership/view/record.js';
import { abortSignal, argument, checkedTags, memberId, pickFilter, waitOptions } from './arguments.js';
import type { Lease, LeaseOptions } from './claim.js';
import { type Closer, Engine } from './engine.js';
import { NodeEmitter, type NodeEvent } from './events.js';
import { Log } from './log.js';
import type { QuorumHandle } from './quorum-handle.js';

/** Opens a way into a node, such as the control socket, and returns how to close it. */
export type Door = (node: ForgeNode, config: Config) => Promise<Closer | undefined>;

export type Explanation = Evidence & MemberHistory;

const joinedOptions = only({ signal: abortSignal });
const cordonOptions = only({ reason: v.optional(v.string()) });

/** A running node. `startNode` makes one. */
export class ForgeNode extends NodeEmitter implements AsyncDisposable {
  readonly #readSource: () => Source;
  readonly #engine: Engine;
  readonly #picker = new Picker();
  readonly #history = new History();
  #config: Config;
  #httpAddr: string | undefined;
  #hasJoined = false;
  #hasStopped = false;

  /** @internal */
  static async start(readSource: () => Source, doors: readonly Door[]): Promise<ForgeNode> {
    const config = resolveConfig(readSource());
    const node = new ForgeNode(readSource, config);
    await Promise.all([
      node.#engine.start(doors.map((open) => () => open(node, config))),
      node.log.setLevel(config.logLevel),
    ]);
    // Its answer follows this node's own first event, so `pick` works from the start.
    await node.setReady(true).catch(() => undefined);
    node.log.write('info', { event: 'ready', id: node.id, addr: node.addr, http: node.httpAddr });
    setImmediate(() => node.releaseEvents());
    return node;
  }

  private constructor(readSource: () => Source, config: Config) {
    super(new Log());
    this.#readSource = readSource;
    this.#config = config;
    this.#engine = new Engine(withUserKey(config), {
      event: (event) => this.#take(event),
      viewLost: () => this.#picker.clear(),
      stopped: (error) => {
        this.publishStopped(error);
        this.#hasStopped = true;
      },
    });
  }

  get id(): string {
    return this.#config.id;
  }

  /** Where peers dial this node. With port 0 in `bind`, it has the port that was picked. */
  get addr(): string {
    return this.#engine.supervisor.addr;
  }

  /** Where the read-only listener is, if `http` is set. With port 0, it has the port that was picked. */
  get httpAddr(): string | undefined {
    return this.#httpAddr;
  }

  /** @internal */
  servesHttpAt(addr: string): void {
    this.#httpAddr = addr;
  }

  /** `alone`: it has no seed but itself, and so nothing to join. */
  about(): { id: string; addr: string; cluster: string; joined: boolean; alone: boolean } {
    return {
      id: this.id,
      addr: this.addr,
      cluster: this.#config.cluster,
      joined: this.#hasJoined,
      alone: !this.#hasJoined && this.#engine.supervisor.isAlone,
    };
  }

  /** Resolves once a peer has answered and this node's id has proved to be free. */
  async joined(options: { signal?: AbortSignal } = {}): Promise<void> {
    const { signal } = waitOptions(joinedOptions, options);
    return new Promise((resolve, reject) => {
      const settle = (): void => {
        this.off('joined', settle).off('stopped', settle);
        signal?.removeEventListener('abort', settle);
        if (this.#engine.stopReason) reject(this.#engine.stopReason);
        else if (this.#hasJoined) resolve();
        else reject(signal?.reason);
      };
      this.on('joined', settle).on('stopped', settle);
      signal?.addEventListener('abort', settle);
      if (this.#engine.stopReason || this.#hasJoined || signal?.aborted) settle();
    });
  }

  /** Every member, this node included, sorted by id. */
  async members(): Promise<Member[]> {
    this.#requireView();
    return this.supervisor.membership.call((membership) => membership.members());
  }

  /**
   * Up to `count` members that own a key, best first, of those that are not DEAD, not cordoned and ready.
   * Nodes with the same view agree, but views can differ: for exactly one owner, take a lease.
   *
   * @example
   * const [owner] = node.pick('customer-42', 1, { tags: { role: 'cache' } });
   */
  pick(key: string, count = 1, options?: { tags?: Tags }): Owner[] {
    const tags = options === undefined ? NO_TAGS : pickFilter(options);
    this.#requireView();
    refuseIf('The key', typeof key === 'string' ? undefined : 'must be text');
    refuseIf('The count', Number.isInteger(count) && count >= 0 ? undefined : 'must be a whole number');
    return count === 0 ? [] : this.#picker.pick(key, count, tags);
  }

  /** Why a member has its status: it asks the member's watchers what they see. */
  async explain(id: string): Promise<Explanation> {
    const history = this.#history.of(id);
    if ((await this.#engine.quorum?.status())?.missing.includes(id)) throw missingMember(id);
    return { ...(await this.#engine.running.ask<Evidence>({ type: 'explain', id: memberId(id) })), ...history };
  }

  /** Tries the links among up to 16 members, and compares their settings and keys. It takes up to 5 s. */
  async doctor(): Promise<Diagnosis> {
    const status = await this.#engine.quorum?.status();
    const diagnosis = await this.#engine.running.ask<Diagnosis>({ type: 'diagnose', missing: status?.missing });
    return status ? withQuorumFindings(diagnosis, this.id, status) : diagnosis;
  }

  /** The fingerprint of each key, and who holds it. */
  async keys(): Promise<KeyListing> {
    const [roster, status] = await Promise.all([this.#engine.quorum?.roster(), this.#engine.quorum?.status()]);
    const expected = [...(roster?.members.map(({ id }) => id) ?? []), ...(status?.voters ?? [])];
    return this.#engine.running.ask({ type: 'listKeys', expected });
  }

  async detectorFigures(): Promise<DetectorFigures[]> {
    return this.#engine.running.membership.call((membership) => membership.detectorFigures());
  }

  /** Announces maintenance on any known member. It lasts through restarts, until `uncordon`. */
  async cordon(id: string, options: { reason?: string } = {}): Promise<void> {
    const { reason } = argument('The options', cordonOptions, options);
    await this.#engine.askDurably({ type: 'cordon', id: memberId(id), reason });
  }

  async uncordon(id: string): Promise<void> {
    await this.#engine.askDurably({ type: 'uncordon', id: memberId(id) });
  }

  /** Drops a DEAD member, and its cordon, from every node's table, and takes it off the roster. */
  async forget(id: string): Promise<void> {
    const { quorum } = this.#engine;
    const isOnRoster = (await quorum?.roster())?.members.some((member) => member.id === id);
    try {
      await this.#engine.askDurably({ type: 'forget', id: memberId(id) });
    } catch (error) {
      if (isOnRoster && (error as ForgeError).code === 'UNKNOWN_MEMBER') return quorum?.evict(id);
      throw error;
    }
    // Gossip needs no majority. Without one the member stays on the roster, and is named as missing.
    if (isOnRoster) await quorum?.evict(id).catch(() => undefined);
  }

  /** Replaces all of this node's tags. */
  async setTags(tags: Tags): Promise<void> {
    await this.#engine.running.ask({ type: 'setTags', tags: checkedTags(tags) });
  }

  /** Sets some tags and removes others in one change, and resolves with all of them. */
  async editTags(set: Tags, remove: readonly string[] = []): Promise<Tags> {
    return this.#engine.running.ask({
      type: 'editTags',
      set: checkedTags(set),
      remove: argument('The keys to remove', v.array(v.string()), remove),
    });
  }

  /** Tells the cluster whether this node wants work. */
  async setReady(ready: boolean): Promise<void> {
    await this.#engine.running.ask({ type: 'setReady', ready: argument('Readiness', v.boolean(), ready) });
  }

  /** The roster, the leases and the voters. Throws `QUORUM_OFF` on a node that has no `quorum` setting. */
  get quorum(): QuorumHandle {
    if (this.#engine.quorum) return this.#engine.quorum;
    throw new ForgeError(
      'QUORUM_OFF',
      'This node has no quorum. Set "quorum": { "voters": [...] } on every node, and restart them.',
    );
  }

  /**
   * Waits, through elections and outages, until this node holds the lease on a name.
   *
   * @example
   * const lease = await node.acquireLease('scheduler', { ttlMs: 5000 });
   * while (lease.isValid()) await store.write(await nextJob(), lease.token);
   */
  async acquireLease(name: string, options: LeaseOptions = {}): Promise<Lease> {
    this.#engine.requireRunning();
    return this.quorum.acquire(name, options);
  }

  /** Calls these addresses now. Rejects with `JOIN_FAILED` if none answers. */
  async join(addrs: readonly string[]): Promise<JoinResult> {
    return this.#engine.running.ask({
      type: 'join',
      seeds: argument('The addresses', v.pipe(seedsSchema, v.nonEmpty()), addrs),
    });
  }

  /** Reads the settings again, and applies the keys, tags, seeds and log level. If any setting is bad, nothing changes. */
  async reload(): Promise<Reloaded> {
    this.#engine.requireRunning();
    const { config, ...reloaded } = planReload(this.#config, resolveConfig(this.#readSource()));
    this.#config = config;
    await Promise.all([
      // With none set, the node keeps the default key that it started with.
      config.keys.length > 0 && this.#engine.running.setKeys(config),
      this.log.setLevel(config.logLevel),
      // Tags that were set at run time stay, unless the file's have been edited.
      reloaded.changed.includes('tags') && this.setTags(config.tags),
      reloaded.changed.includes('seeds') && this.#engine.running.ask({ type: 'setSeeds', seeds: config.seeds }),
    ]);
    this.log.write('info', { event: 'reloaded', ...reloaded });
    return reloaded;
  }

  /** @internal */
  async snapshot(): Promise<Snapshot> {
    return this.#engine.running.membership.call((membership) => membership.snapshot());
  }

  /** @internal */
  get supervisor(): Supervisor {
    return this.#engine.supervisor;
  }

  /** @internal */
  override get stopReason(): ForgeError | undefined {
    return this.#engine.stopReason;
  }

  /** @internal */
  warn(error: ForgeError): void {
    this.log.write('error', { event: 'error', code: error.code, message: error.message });
  }

  /** Tells the cluster that this node is going, then frees every thread and port. */
  stop(): Promise<void> {
    return this.#engine.stop();
  }

  /** Stops the node for good: it also leaves the roster at once. If no majority can record that, it rejects and runs on. */
  async leave(): Promise<void> {
    if (!this.#engine.stopReason) await this.#engine.quorum?.leaveRoster();
    await this.stop();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }

  /** A stop fires events and lease signals, so the view that their listeners read lasts to its end. */
  #requireView(): void {
    if (this.#hasStopped) this.#engine.requireRunning();
  }

  #take(event: NodeEvent): void {
    if (event.event === 'joined' && this.#hasJoined) return;
    if (event.event === 'joined') this.#hasJoined = true;
    if (event.event === 'member') {
      this.#picker.update(event);
      this.#history.add(event);
    }
    if (event.event === 'reaped') {
      this.#picker.remove(event.id);
      this.#history.delete(event.id);
    }
    this.publish(event);
  }
}
