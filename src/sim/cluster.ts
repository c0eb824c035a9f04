import type { NodeEvent } from '../api/events.js';
import { DEFAULT_PORT } from '../protocol/core/address.js';
import type { Message } from '../protocol/core/network.js';
import type { Random } from '../protocol/core/random.js';
import type { Status } from '../protocol/membership/view/record.js';
import { DEFAULT_SETTINGS, type MembershipSettings } from '../protocol/membership/view/settings.js';
import type { QuorumEffect } from '../protocol/quorum/io.js';
import type { QuorumPayload } from '../protocol/quorum/messages.js';
import { BUILT_IN_SETTINGS, DEFAULT_QUORUM_SETTINGS, type VoterSettings } from '../protocol/quorum/settings.js';
import { type Duration, toMs, VirtualClock } from './clock.js';
import { Disk } from './disk.js';
import type { Role } from './instance.js';
import { type Cut, LAN, type LinkProfile, Links } from './links.js';
import { Network } from './network.js';
import { type NodeSpec, SimNode, type World } from './node.js';
import { seededRandom } from './seeded.js';
import { SimStore } from './store.js';

export interface ClusterOptions {
  readonly seed: number;
  readonly settings?: Partial<MembershipSettings>;
  readonly linkProfile?: Partial<LinkProfile>;
  /** With no voters, it is on a shared store, and the nodes have no seeds. */
  readonly quorum?: Partial<VoterSettings> & Pick<VoterSettings, 'voters'>;
}

/** A cluster on a virtual clock and network. Nodes are named by their hosts, which are also their ids unless told otherwise. */
export class Cluster implements World {
  readonly clock = new VirtualClock();
  readonly random: Random;
  readonly network: Network;
  readonly settings: MembershipSettings;
  readonly store: SimStore | undefined;
  /** What each seed name resolves to. */
  readonly dns = new Map<string, readonly string[]>();
  readonly observers = new Set<(node: SimNode, event: NodeEvent) => void>();
  readonly eavesdroppers = new Set<(node: SimNode, message: Message<QuorumPayload>) => void>();
  /** For the application that each process runs. */
  onStart: ((node: SimNode) => void) | undefined;
  onStep: ((node: SimNode) => void) | undefined;
  readonly quorumSettings: VoterSettings | undefined;
  readonly #nodes = new Map<string, SimNode>();
  #addrs = 0;

  constructor({ seed, settings, linkProfile, quorum }: ClusterOptions) {
    this.quorumSettings = quorum && { ...DEFAULT_QUORUM_SETTINGS, ...BUILT_IN_SETTINGS, ...quorum };
    this.random = seededRandom(seed);
    this.network = new Network(this.clock, new Links(this.random));
    this.store = quorum?.voters.length === 0 ? new SimStore(this.clock, this.network.links) : undefined;
    this.settings = { ...DEFAULT_SETTINGS, ...settings };
    this.setLinkProfile(linkProfile ?? {});
  }

  resolve(seed: string): readonly string[] {
    return /^\d/.test(seed) ? [seed] : (this.dns.get(seed) ?? []);
  }

  observe(node: SimNode, event: NodeEvent): void {
    for (const observer of this.observers) observer(node, event);
  }

  stepped(node: SimNode, effects: readonly QuorumEffect[]): void {
    for (const effect of effects)
      if (effect.type === 'send') for (const eavesdrop of this.eavesdroppers) eavesdrop(node, effect.message);
    this.onStep?.(node);
  }

  node(host: string): SimNode {
    const node = this.#nodes.get(host);
    if (!node) throw new Error(`No node was started on ${host}`);
    return node;
  }

  /** The latest node on each host, up or not. */
  get nodes(): SimNode[] {
    return [...this.#nodes.values()];
  }

  get up(): SimNode[] {
    return this.nodes.filter((node) => node.isUp);
  }

  /** Up, and not paused. */
  get running(): SimNode[] {
    return this.nodes.filter(({ process }) => process.state === 'running');
  }

  freshAddr(): string {
    this.#addrs++;
    return `10.0.${this.#addrs >> 8}.${this.#addrs & 255}:${DEFAULT_PORT}`;
  }

  /** Starts a node, by default with the first node as its seed. On a host used before, it has the same address, disk and settings. */
  start(host: string, changes: Partial<NodeSpec> = {}): this {
    const earlier = this.#nodes.get(host);
    const addr = changes.addr ?? earlier?.addr ?? this.freshAddr();
    const [first] = this.#nodes.values();
    const names = { id: host, host, cluster: 'forge', seeds: this.store ? [] : [first?.addr ?? addr], tags: {} };
    const settings = {
      settings: this.settings,
      quorum: this.quorumSettings,
      facts: { fingerprints: [], settings: [] },
    };
    const blank = { ...names, ...settings, drift: 0, wallClock: { errorMs: 0 }, disk: new Disk() };
    earlier?.end(false);
    const spec = { ...blank, ...earlier?.spec, addr, advertise: addr, ...changes };
    const isProvedDead = earlier?.spec.quorum && !earlier.isHostLost && earlier.spec.disk === spec.disk;
    const node = new SimNode(this, spec, isProvedDead ? earlier.quorum.holder.session : undefined);
    this.#nodes.set(host, node);
    node.begin();
    this.onStart?.(node);
    return this;
  }

  /** Starts n1, n2 and so on, all in the same instant. */
  startAll(count: number): this {
    for (let n = 1; n <= count; n++) this.start(`n${n}`);
    return this;
  }

  /** kill -9: the host stays up. */
  kill(host: string): this {
    this.node(host).end(false);
    return this;
  }

  /** The host goes silent without a word. */
  powerOff(host: string): this {
    this.node(host).end(true);
    return this;
  }

  /** SIGTERM. */
  stop(host: string): this {
    this.node(host).stop();
    return this;
  }

  /** Ends one actor's thread, as an exception in it would. */
  crashActor(host: string, role: Role): this {
    this.node(host).threads.get(role)?.crash();
    return this;
  }

  pause(host: string): this {
    this.node(host).process.pause();
    return this;
  }

  resume(host: string): this {
    this.node(host).process.resume();
    return this;
  }

  /** Drops what `from` sends to `to`. A missing side means every host. */
  cut({ from, to, ...rest }: Omit<Cut, 'from' | 'to'> & { from?: readonly string[]; to?: readonly string[] }): this {
    this.network.links.cuts.add({ ...rest, from: from && new Set(from), to: to && new Set(to) });
    return this;
  }

  split(side: readonly string[], otherSide: readonly string[]): this {
    return this.cut({ from: side, to: otherSide }).cut({ from: otherSide, to: side });
  }

  heal(): this {
    this.network.links.cuts.clear();
    return this;
  }

  setLinkProfile(linkProfile: Partial<LinkProfile>): this {
    this.network.links.linkProfile = { ...LAN, ...linkProfile };
    return this;
  }

  runFor(duration: Duration): this {
    this.clock.runFor(toMs(duration));
    return this;
  }

  /** How long it took until the condition held, or Infinity if it did not within the limit. */
  timeUntil(condition: () => boolean, limit: Duration, stepMs = 10): number {
    const startMs = this.clock.nowMs;
    while (!condition()) {
      if (this.clock.nowMs - startMs >= toMs(limit)) return Infinity;
      this.clock.runFor(stepMs);
    }
    return this.clock.nowMs - startMs;
  }

  /** Every node that is up holds exactly those nodes live, and all of them ALIVE. */
  isWhole(): boolean {
    const { up } = this;
    return (
      up.every(({ membership }) => membership.table.liveCount === up.length) &&
      up.every(({ membership }) => up.every(({ id }) => membership.table.get(id)?.status === 'ALIVE'))
    );
  }

  /** Whether every other node that is up holds this member in one of these statuses. */
  allHold(id: string, ...statuses: (Status | undefined)[]): boolean {
    return this.up.every((node) => node.id === id || statuses.includes(node.membership.table.get(id)?.status));
  }
}
