import type { WorkEvent } from '../actors/work/runner-actor.js';
import { SessionClient } from '../api/session/client.js';
import type { ToNode } from '../api/session/items.js';
import type { Session } from '../api/session/sessions.js';
import type { Reply } from '../protocol/core/operations.js';
import type { Packet } from '../protocol/messaging/packets.js';
import type { LeaderCall } from '../protocol/quorum/operations.js';
import type { Self } from '../protocol/work/io.js';
import type { Cluster } from './cluster.js';
import { type HoldingNode, SimHolder } from './holder.js';
import type { SimNode } from './node.js';
import { Process } from './process.js';
import { THREAD_HOP_MS } from './thread.js';

const REDIAL_MS = 50;

/** A process that has called `connect`: the real session, on a socket that lasts as long as both of its ends. */
export class SimWorker implements HoldingNode {
  readonly boot: number;
  readonly process: Process;
  readonly holder: SimHolder;
  readonly self: Self;
  readonly #client: SessionClient;
  #socket: { readonly node: SimNode; session?: Session } | undefined;

  constructor(
    private readonly cluster: Cluster,
    readonly host: string,
  ) {
    const { clock, random } = cluster;
    const { spec, self } = cluster.node(host);
    this.boot = Math.floor(random() * 2 ** 32);
    this.process = new Process(clock, random() * 1e9, spec.drift);
    this.self = self;
    this.holder = new SimHolder(this, spec.quorum?.maxClockDrift ?? 0, random);
    const ignore = (): void => undefined;
    const listener = { notify: this.holder.step, welcome: ignore, event: ignore, leaving: ignore };
    this.#client = new SessionClient(this.process, { code: 'NOT_RUNNING', message: 'The daemon is away.' }, listener);
    this.#dial();
  }

  get isUp(): boolean {
    return this.process.state !== 'ended';
  }

  get isConnected(): boolean {
    return this.isUp && this.#client.isConnected;
  }

  ask(call: LeaderCall, onAnswer: Reply = () => undefined): void {
    // Deferred, since a failure would otherwise be answered within the step that asked.
    this.#client.call(call, (outcome) => this.process.runAfter(0, () => onAnswer(outcome)), false);
  }

  transmit(frame: readonly Packet[]): void {
    this.#client.tell({ type: 'frame', frame });
  }

  report(event: WorkEvent): void {
    this.#client.tell({ type: 'emit', event });
  }

  /** SIGTERM. */
  stop(done?: () => void): void {
    this.process.run(() =>
      this.holder.drain(() => {
        this.kill();
        done?.();
      }),
    );
  }

  kill(): void {
    this.process.end();
    this.#close(true);
  }

  /** The daemon closes the socket, as it does when too much lies unread. */
  cutOff(): void {
    this.#close(false);
  }

  #dial(): void {
    const node = this.cluster.node(this.host);
    if (!node.isUp) return void this.process.runAfter(REDIAL_MS, () => this.#dial());
    const socket: { node: SimNode; session?: Session } = { node };
    const send = (item: ToNode): void => node.process.runAfter(THREAD_HOP_MS, () => socket.session?.receive(item));
    const reply: Session['send'] = (item) =>
      this.#socket === socket && this.process.runAfter(THREAD_HOP_MS, () => this.#client.receive(item, send));
    this.#socket = socket;
    node.onEnd.add(() => this.#socket === socket && (node.isHostLost ? this.kill() : this.cutOff()));
    node.process.runAfter(THREAD_HOP_MS, () => {
      if (this.#socket !== socket) return;
      const about = { id: node.id, addr: node.addr, cluster: node.spec.cluster, joined: false, alone: false };
      reply({
        type: 'welcome',
        about,
        httpAddr: undefined,
        limits: node.spec.quorum,
        self: node.self,
        snapshot: undefined,
      });
      socket.session = node.sessions.open({ id: this.holder.session, kind: 'library', isDirect: true }, reply);
    });
  }

  #close(hasHungUp: boolean): void {
    const socket = this.#socket;
    this.#socket = undefined;
    socket?.node.process.runAfter(THREAD_HOP_MS, () => {
      socket.session?.end(hasHungUp);
      socket.session = undefined;
    });
    if (!socket) return;
    this.process.runAfter(THREAD_HOP_MS, () => {
      this.#client.disconnected();
      this.process.runAfter(REDIAL_MS, () => this.#dial());
    });
  }
}
