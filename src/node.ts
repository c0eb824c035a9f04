import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import type { Snapshot } from './actors/membership/snapshot.js';
import { Supervisor } from './actors/supervisor.js';
import { argument, checkedTags, memberId } from './arguments.js';
import { type Config, differingSettings, resolveConfig } from './config/config.js';
import type { Source } from './config/file.js';
import { seedsSchema } from './config/schema.js';
import { NodeEmitter, type NodeEvent } from './events.js';
import { History, type MemberHistory } from './history.js';
import type { Lease, LeaseOptions } from './lease.js';
import { Log } from './log.js';
import { ForgeError, messageOf } from './protocol/errors.js';
import type { Evidence } from './protocol/inspection/evidence.js';
import { quorumFindings } from './protocol/inspection/finding.js';
import type { Diagnosis, KeyListing } from './protocol/inspection/inspector.js';
import { refuseIf } from './protocol/limits.js';
import type { JoinResult } from './protocol/membership/dialler.js';
import { BLANK_STATE, LEAVE_LINGER_MS, type MembershipCommand, type SavedState } from './protocol/membership/io.js';
import type { DetectorFigures, Member } from './protocol/membership/listing.js';
import { type Owner, Picker } from './protocol/membership/pick.js';
import type { Tags } from './protocol/membership/record.js';
import type { QuorumHandle } from './quorum.js';
import { claimDataDir } from './storage/claim.js';
import { StateFile } from './storage/state-file.js';

/** The longest that any one step may hold up a stop. */
const STOP_STEP_MS = 600;
const STORAGE_WARNING_GAP_MS = 60_000;
const RELOADABLE: readonly string[] = ['keys', 'tags', 'seeds', 'logLevel'];

/** Opens a way into a node, such as the control socket, and returns how to close it. */
export type Door = (node: ForgeNode, config: Config) => Promise<(() => Promise<void>) | undefined>;

export type Explanation = Evidence & MemberHistory;

export interface Reloaded {
  readonly changed: readonly string[];
  /** Settings that differ too, but take effect only at a restart. */
  readonly needRestart: readonly string[];
}

/** A running node. `startNode` makes one. */
export class ForgeNode extends NodeEmitter implements AsyncDisposable {
  readonly #readSource: () => Source;
  readonly #supervisor: Supervisor;
  readonly #stateFile: StateFile | undefined;
  /** Run in reverse when the node stops. */
  readonly #closers: (() => Promise<void>)[];
  readonly #picker = new Picker();
  readonly #history = new History();
  #config: Config;
  #httpAddr: string | undefined;
  #quorum: QuorumHandle | undefined;
  #isTornDown = false;
  #hasJoined = false;
  #warnedOfStorageAtMs = Number.NEGATIVE_INFINITY;
  #stopping: Promise<void> | undefined;
  #stopReason: ForgeError | undefined;

  /** @internal */
  static async start(readSource: () => Source, doors: readonly Door[]): Promise<ForgeNode> {
    const config = resolveConfig(readSource());
    const release = config.dataDir ? await claimDataDir(config.dataDir) : undefined;
    const stateFile = config.dataDir ? new StateFile(config.dataDir, config) : undefined;
    const saved = await stateFile?.load().catch(async (error) => {
      await release?.();
      throw error;
    });
    const node = new ForgeNode(readSource, config, stateFile, saved ?? BLANK_STATE, release ? [release] : []);
    try {
      await node.#begin(saved ?? BLANK_STATE, doors);
    } catch (error) {
      await node.#tearDown(stoppedError());
      throw error;
    }
    return node;
  }

  private constructor(
    readSource: () => Source,
    config: Config,
    stateFile: StateFile | undefined,
    saved: SavedState,
    closers: (() => Promise<void>)[],
  ) {
    super(new Log());
    this.#readSource = readSource;
    this.#config = config;
    this.#stateFile = stateFile;
    this.#closers = closers;
    this.#supervisor = new Supervisor(config, saved, {
      event: (event) => this.#take(event),
      persist: (state) => stateFile?.save(state).catch((error) => this.#warnOfStorage(error)),
      viewLost: () => this.#picker.clear(),
      halt: (error) => void this.#stop(error),
    });
  }

  get id(): string {
    return this.#config.id;
  }

  /** Where peers dial this node. With port 0 in `bind`, it has the port that was picked. */
  get addr(): string {
    return this.#supervisor.addr;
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
      alone: !this.#hasJoined && this.#supervisor.isAlone,
    };
  }

  /** Resolves once a peer has answered and this node's id has proved to be free. */
  joined({ signal }: { signal?: AbortSignal } = {}): Promise<void> {
    return new Promise((resolve, reject) => {
      const settle = (): void => {
        this.off('joined', settle).off('stopped', settle);
        signal?.removeEventListener('abort', settle);
        if (this.#stopReason) reject(this.#stopReason);
        else if (this.#hasJoined) resolve();
        else reject(signal?.reason);
      };
      this.on('joined', settle).on('stopped', settle);
      signal?.addEventListener('abort', settle);
      if (this.#stopReason || this.#hasJoined || signal?.aborted) settle();
    });
  }

  /** Every member, this node included, sorted by id. */
  async members(): Promise<Member[]> {
    return this.#running.membership.call((membership) => membership.members());
  }

  /**
   * Up to `count` members that own a key, best first, of those that are not DEAD, not cordoned and ready.
   * Nodes with the same view agree, but views can differ: for exactly one owner, take a lease.
   *
   * @example
   * const [owner] = node.pick('customer-42', 1, { tags: { role: 'cache' } });
   */
  pick(key: string, count = 1, { tags = {} }: { tags?: Tags } = {}): Owner[] {
    if (this.#stopReason) throw stoppedError();
    refuseIf('The key', typeof key === 'string' ? undefined : 'must be text');
    refuseIf('The count', Number.isInteger(count) && count >= 0 ? undefined : 'must be a whole number');
    return count === 0 ? [] : this.#picker.pick(key, count, tags);
  }

  /** Why a member has its status: it asks the member's watchers what they see. */
  async explain(id: string): Promise<Explanation> {
    const history = this.#history.of(id);
    return { ...(await this.#running.ask<Evidence>({ type: 'explain', id: memberId(id) })), ...history };
  }

  /** Tries the links among up to 16 members, and compares their settings and keys. It takes up to 5 s. */
  async doctor(): Promise<Diagnosis> {
    const [diagnosis, status] = await Promise.all([
      this.#running.ask<Diagnosis>({ type: 'diagnose' }),
      this.#quorum?.status(),
    ]);
    return { ...diagnosis, findings: [...diagnosis.findings, ...(status ? quorumFindings(this.id, status) : [])] };
  }

  /** The fingerprint of each key, and who holds it. */
  async keys(): Promise<KeyListing> {
    return this.#running.ask({ type: 'listKeys' });
  }

  async detectorFigures(): Promise<DetectorFigures[]> {
    return this.#running.membership.call((membership) => membership.detectorFigures());
  }

  /** Announces maintenance on any known member. It lasts through restarts, until `uncordon`. */
  async cordon(id: string, options: { reason?: string } = {}): Promise<void> {
    const { reason = '' } = argument('The options', z.strictObject({ reason: z.string().optional() }), options);
    await this.#askDurably({ type: 'cordon', id: memberId(id), reason });
  }

  async uncordon(id: string): Promise<void> {
    await this.#askDurably({ type: 'uncordon', id: memberId(id) });
  }

  /** Drops a DEAD member, and its cordon, from every node's table. */
  async forget(id: string): Promise<void> {
    await this.#askDurably({ type: 'forget', id: memberId(id) });
  }

  /** Replaces all of this node's tags. */
  async setTags(tags: Tags): Promise<void> {
    await this.#running.ask({ type: 'setTags', tags: checkedTags(tags) });
  }

  /** Sets some tags and removes others in one change, and resolves with all of them. */
  async editTags(set: Tags, remove: readonly string[] = []): Promise<Tags> {
    return this.#running.ask({
      type: 'editTags',
      set: checkedTags(set),
      remove: argument('The keys to remove', z.array(z.string()), remove),
    });
  }

  /** Tells the cluster whether this node wants work. */
  async setReady(ready: boolean): Promise<void> {
    await this.#running.ask({ type: 'setReady', ready: argument('Readiness', z.boolean(), ready) });
  }

  /** The roster, the leases and the voters. Throws `QUORUM_OFF` on a node that has no `quorum` setting. */
  get quorum(): QuorumHandle {
    if (this.#quorum) return this.#quorum;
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
    if (this.#stopReason) throw stoppedError();
    return this.quorum.acquire(name, options);
  }

  /** Calls these addresses now. Rejects with `JOIN_FAILED` if none answers. */
  async join(addrs: readonly string[]): Promise<JoinResult> {
    return this.#running.ask({ type: 'join', seeds: argument('The addresses', seedsSchema.min(1), addrs) });
  }

  /** Reads the settings again, and applies the keys, tags, seeds and log level. If any setting is bad, nothing changes. */
  async reload(): Promise<Reloaded> {
    const before = this.#config;
    const read = resolveConfig(this.#readSource());
    if ((read.keys.length === 0) !== (before.keys.length === 0)) {
      throw new ForgeError(
        'CONFIG_INVALID',
        'A reload cannot add the first key or remove the last. Restart the cluster for that. Nothing was changed.',
      );
    }
    const differing = differingSettings(before, read);
    const { keys, tags, seeds, logLevel } = read;
    this.#config = { ...before, keys, tags, seeds, logLevel };
    await Promise.all([
      this.#running.setKeys(this.#config),
      this.log.setLevel(logLevel),
      // Tags that were set at run time stay, unless the file's have been edited.
      differing.includes('tags') && this.setTags(tags),
      differing.includes('seeds') && this.#running.ask({ type: 'setSeeds', seeds }),
    ]);
    const reloaded = {
      changed: differing.filter((key) => RELOADABLE.includes(key)),
      needRestart: differing.filter((key) => !RELOADABLE.includes(key)),
    };
    this.log.write('info', { event: 'reloaded', ...reloaded });
    return reloaded;
  }

  /** @internal */
  async snapshot(): Promise<Snapshot> {
    return this.#running.membership.call((membership) => membership.snapshot());
  }

  /** @internal */
  get supervisor(): Supervisor {
    return this.#supervisor;
  }

  /** @internal */
  warn(error: ForgeError): void {
    this.log.write('error', { event: 'error', code: error.code, message: error.message });
  }

  /** Tells the cluster that this node is going, then frees every thread and port. */
  stop(): Promise<void> {
    return this.#stop(undefined);
  }

  /** Stops the node for good: it also leaves the roster at once. If no majority can record that, it rejects and runs on. */
  async leave(): Promise<void> {
    if (!this.#stopReason) await this.#quorum?.leaveRoster();
    await this.stop();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }

  get #running(): Supervisor {
    if (this.#stopReason) throw stoppedError();
    return this.#supervisor;
  }

  async #begin(saved: SavedState, doors: readonly Door[]): Promise<void> {
    await Promise.all([this.#supervisor.prepare(), this.log.setLevel(this.#config.logLevel)]);
    if (this.#config.quorum) {
      const { QuorumHandle } = await import('./quorum.js');
      // Leases are still released while the node is stopping.
      this.#quorum = new QuorumHandle(
        (command) => (this.#isTornDown ? Promise.reject(stoppedError()) : this.#supervisor.askQuorum(command)),
        this.#config.quorum,
      );
    }
    // A disk that cannot be written stops the start, before any peer has heard of this node.
    await this.#stateFile?.save(saved);
    for (const open of doors) {
      const close = await open(this, this.#config);
      if (close) this.#closers.push(close);
    }
    await this.#supervisor.begin();
    // Its answer follows this node's own first event, so `pick` works from the start.
    await this.setReady(true);
    this.log.write('info', { event: 'ready', id: this.id, addr: this.addr, http: this.httpAddr });
    setImmediate(() => this.releaseEvents());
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

  async #askDurably(command: MembershipCommand): Promise<void> {
    await this.#running.ask(command);
    await this.#stateFile?.flush().catch((error) => {
      throw new ForgeError(
        'STORAGE_FAILED',
        `The change is in effect and the cluster has been told, but it was not saved here. ${messageOf(error)}`,
      );
    });
  }

  #warnOfStorage(error: unknown): void {
    if (performance.now() - this.#warnedOfStorageAtMs < STORAGE_WARNING_GAP_MS) return;
    this.#warnedOfStorageAtMs = performance.now();
    this.publish({ event: 'warning', code: 'STORAGE_FAILED', message: messageOf(error) });
  }

  #stop(error: ForgeError | undefined): Promise<void> {
    this.#stopReason ??= error ?? stoppedError();
    this.#stopping ??= (async () => {
      await atMost(STOP_STEP_MS, this.#quorum?.endClaims(error ?? stoppedError()));
      // A node that must stop says no goodbye: under a taken id, it would bury the rightful holder.
      if (!error) await this.#sayGoodbye();
      await this.#tearDown(error ?? stoppedError());
      this.releaseEvents();
      this.publishStopped(error);
    })();
    return this.#stopping;
  }

  async #sayGoodbye(): Promise<void> {
    if (this.#quorum) await atMost(STOP_STEP_MS, this.#supervisor.askQuorum({ type: 'retire' }));
    await atMost(
      STOP_STEP_MS,
      this.#supervisor.ask({ type: 'leave' }).then(() => sleep(LEAVE_LINGER_MS)),
    );
  }

  async #tearDown(reason: ForgeError): Promise<void> {
    this.#isTornDown = true;
    await atMost(
      STOP_STEP_MS,
      this.#supervisor.quorum?.call((quorum) => quorum.close()),
    );
    await Promise.all([this.#supervisor.stop(reason), atMost(STOP_STEP_MS, this.#stateFile?.flush())]);
    for (const close of this.#closers.toReversed()) await close();
  }
}

function stoppedError(): ForgeError {
  return new ForgeError('STOPPED', 'This node has stopped. Start a new one.');
}

/** Waits for the work to end, well or badly, but no longer than the limit. */
function atMost(limitMs: number, work: Promise<unknown> | undefined): Promise<unknown> {
  return Promise.race([work?.catch(() => undefined), sleep(limitMs, undefined, { ref: false })]);
}
