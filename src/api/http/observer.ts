import type { Config } from '../../config/config.js';
import type { NodeEvent } from '../../node/events.js';
import type { ForgeNode } from '../../node/handle.js';
import { ForgeError } from '../../protocol/core/errors.js';
import { PHI_SPAN_MS, PhiHistory } from './phi-history.js';
import { type Obstacle, obstaclesTo } from './readiness.js';
import { type Reading, shared } from './shared-reading.js';
import { Timeline } from './timeline.js';

const SAMPLE_EVERY_MS = 500;

/** All that the listener knows of its node. Requests reach the actors only through these shared readings. */
export class Observer {
  readonly members = this.#reading(() => this.#node.members());
  readonly figures = this.#reading(() => this.#node.detectorFigures());
  readonly traffic = this.#reading(() => this.#node.supervisor.network.call((network) => network.traffic()));
  readonly quorum = this.#reading(() => this.#node.quorum.status());
  readonly roster = this.#reading(() => this.#node.quorum.roster());
  readonly leases = this.#reading(() => this.#node.quorum.leases());
  readonly #hearsRefusals = this.#reading(() => this.#node.supervisor.ask<boolean>({ type: 'hearsRefusals' }));
  readonly #node: ForgeNode;
  readonly #config: Config;
  readonly #timeline = new Timeline();
  readonly #phiHistory: PhiHistory;
  readonly #sampler = setInterval(() => void this.#sample(), SAMPLE_EVERY_MS).unref();
  readonly #record = (event: NodeEvent): void => this.#timeline.record(event, Date.now());
  #lastSampled: unknown;

  constructor(node: ForgeNode, config: Config) {
    this.#node = node;
    this.#config = config;
    this.#phiHistory = new PhiHistory(config.membership.detector.threshold);
    node.on('event', this.#record);
  }

  /** Rejects unless every actor answers. */
  async checkHealth(): Promise<void> {
    await Promise.all([this.figures(), this.traffic(), this.#config.quorum && this.quorum()]);
  }

  async obstacles(): Promise<Obstacle[]> {
    const [members, hearsRefusals, quorum] = await Promise.all([
      this.members(),
      this.#hearsRefusals(),
      this.#config.quorum && this.quorum(),
    ]);
    const about = this.#node.about();
    return obstaclesTo({
      isInCluster: about.joined || about.alone,
      self: members.find(({ id }) => id === about.id),
      expectedPeers: members.filter(({ id }) => id !== about.id && !this.#timeline.isPlanned(id)),
      maxSilenceMs: this.#config.membership.detector.fallbackTimeoutMs,
      hearsRefusals,
      lacksQuorum: quorum?.quorate === false,
    });
  }

  /** What the dashboard draws. It asks for the leases apart, since they wait on the leader. */
  async overview(): Promise<object> {
    const { id, addr, cluster } = this.#node.about();
    const [members, obstacles, quorum, roster] = await Promise.all([
      this.members(),
      this.obstacles(),
      this.#config.quorum && this.quorum(),
      this.#config.quorum && this.roster(),
    ]);
    return {
      node: { id, addr, cluster, obstacles },
      nowMs: Date.now(),
      members: members.map((member) => (this.#timeline.isPlanned(member.id) ? { ...member, planned: true } : member)),
      quorum: quorum && roster && { ...quorum, epoch: roster.epoch, rosterSize: roster.members.length },
      phi: {
        threshold: this.#config.membership.detector.threshold,
        spanMs: PHI_SPAN_MS,
        traces: this.#phiHistory.traces,
      },
      timeline: this.#timeline.entries,
    };
  }

  close(): void {
    clearInterval(this.#sampler);
    this.#node.off('event', this.#record);
  }

  #reading<Value>(read: Reading<Value>): Reading<Value> {
    const reading = shared(read);
    return async () => {
      // The port is opened first, so that a port in use stops the start before any peer hears of this node.
      if (this.#node.supervisor.membership.isRunning) return reading();
      throw new ForgeError('NOT_RUNNING', 'This node is starting or stopping. Try again.');
    };
  }

  /** A reading that fails leaves a gap in the chart, and /healthz says why. */
  async #sample(): Promise<void> {
    const figures = await this.figures().catch(() => undefined);
    if (figures && figures !== this.#lastSampled) this.#phiHistory.record(figures, Date.now());
    this.#lastSampled = figures;
  }
}
