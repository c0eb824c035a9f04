import type { Config } from '../../config/config.js';
import { ForgeError } from '../../protocol/core/errors.js';
import type { Obstacle } from '../../protocol/diagnostics/readiness.js';
import type { Member } from '../../protocol/membership/view/listing.js';
import type { QuorumStatus } from '../../protocol/quorum/operations.js';
import type { About } from '../operations.js';
import type { NodeService } from '../service.js';
import { Handovers } from './handovers.js';
import { PHI_SPAN_MS, PhiHistory, type Trace } from './phi-history.js';
import { type Reading, shared } from './shared-reading.js';
import { Timeline, type TimelineEntry } from './timeline.js';
import { readWork } from './work-overview.js';

/** What the dashboard draws. It asks for the work apart, since that waits on the leader. */
export interface Overview {
  readonly node: Pick<About, 'id' | 'addr' | 'cluster'> & { readonly obstacles: readonly Obstacle[] };
  readonly nowMs: number;
  readonly startedAtMs: number;
  readonly members: readonly Member[];
  /** What the members' ages count from, since a reading is shared for a while. */
  readonly listedAtMs: number;
  readonly quorum: (QuorumStatus & { readonly epoch: number; readonly rosterSize: number }) | undefined;
  readonly phi: { readonly threshold: number; readonly spanMs: number; readonly traces: readonly Trace[] };
  readonly timeline: readonly TimelineEntry[];
}

/** All that the listener knows of its node. Requests reach the actors only through these shared readings. */
export class Observer {
  readonly #listing = this.#reading(async () => ({ members: await this.node.call('members'), listedAtMs: Date.now() }));
  readonly members: Reading<Member[]> = async () => (await this.#listing()).members;
  readonly figures = this.#reading(() => this.node.call('detectorFigures'));
  readonly traffic = this.#reading(() => this.node.call('traffic'));
  readonly quorum = this.#reading(() => this.node.call('status'));
  readonly roster = this.#reading(() => this.node.call('roster'));
  readonly leases = this.#reading(() => this.node.call('leases'));
  readonly readiness = this.#reading(() => this.node.call('readiness'));
  readonly work = this.#reading(() => readWork(this.node, this.#handovers));
  readonly #startedAtMs = Date.now();
  readonly #timeline = new Timeline();
  readonly #handovers: Handovers = new Handovers(
    (name) => this.node.call('readLease', { name }),
    (handover, atMs) => this.#timeline.record(handover, atMs),
  );
  readonly #phiHistory: PhiHistory;
  #lastSampled: unknown;

  constructor(
    private readonly node: NodeService,
    private readonly config: Config,
  ) {
    this.#phiHistory = new PhiHistory(config.membership.detector.threshold);
    node.subscribe({ event: (event) => this.#timeline.record(event, Date.now()) });
  }

  /** Rejects unless every actor answers. */
  async checkHealth(): Promise<void> {
    await Promise.all([this.figures(), this.traffic(), this.config.quorum && this.quorum()]);
  }

  async overview(): Promise<Overview> {
    const { id, addr, cluster } = await this.node.call('about');
    const [listing, { reasons: obstacles }, quorum, roster] = await Promise.all([
      this.#listing(),
      this.readiness(),
      this.config.quorum && this.quorum(),
      this.config.quorum && this.roster(),
    ]);
    return {
      node: { id, addr, cluster, obstacles },
      nowMs: Date.now(),
      startedAtMs: this.#startedAtMs,
      ...listing,
      quorum: quorum && roster && { ...quorum, epoch: roster.epoch, rosterSize: roster.members.length },
      phi: { threshold: this.#phiHistory.threshold, spanMs: PHI_SPAN_MS, traces: this.#phiHistory.traces },
      timeline: this.#timeline.entries,
    };
  }

  #reading<Value>(read: Reading<Value>): Reading<Value> {
    const reading = shared(read);
    return async () => {
      // The port is opened first, so that a port in use stops the start before any peer hears of this node.
      if (this.node.isRunning) return reading();
      throw new ForgeError('NOT_RUNNING', 'This node is starting or stopping. Try again.');
    };
  }

  /** A reading that fails leaves a gap in the chart, and /healthz says why. */
  async sample(): Promise<void> {
    const figures = await this.figures().catch(() => undefined);
    if (figures && figures !== this.#lastSampled) this.#phiHistory.record(figures, Date.now());
    this.#lastSampled = figures;
  }
}
