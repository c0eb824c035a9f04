import { randomBytes } from 'node:crypto';
import type { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { leaseClock, systemClock } from '../../actors/runtime/clocks.js';
import { promised } from '../../actors/runtime/platform.js';
import type { WorkFigure } from '../../actors/work/jobs.js';
import { RunnerActor, type RunnerHost, type WorkEvent } from '../../actors/work/runner-actor.js';
import { type Failure, ForgeError } from '../../protocol/core/errors.js';
import type { Reply } from '../../protocol/core/operations.js';
import { jitter } from '../../protocol/core/random.js';
import type { LeaderCall } from '../../protocol/quorum/operations.js';
import { type Client, MAX_CALL_BYTES } from '../client.js';
import type { Caller } from '../operations.js';
import { SessionClient, type SessionListener } from './client.js';
import {
  encodeItem,
  FIGURES_EVERY_MS,
  readItems,
  type SessionKind,
  type ToNode,
  type ToProcess,
  type Welcome,
} from './items.js';

const REDIAL_MS = 50;
/** An answer may list every member. */
const MAX_ITEM_BYTES = 256 * 1024 * 1024;
/** Past this, nothing more is kept for the log of a daemon that is not reading. */
const MAX_UNSENT_BYTES = 16 * 1024 * 1024;

export const CLIENT_STOPPED: Failure = { code: 'STOPPED', message: 'This client has stopped. Connect again.' };

export interface ConnectionOptions
  extends Partial<Omit<SessionListener, 'notify'>>,
    Pick<RunnerHost, 'renewAt' | 'held'> {
  readonly kind: SessionKind;
  emit?(event: WorkEvent): void;
  /** The daemon is away. */
  lost?(): void;
  /** Awaited before the quorum is told of an end. If it says no, the lease is left to run out. */
  mayRelease?(): Promise<boolean>;
  /** By default, those of its jobs. */
  figures?(): readonly WorkFigure[];
}

/**
 * A process's session with its daemon, and the runner that works through it. This process holds its own leases, so they
 * outlive a restart of the daemon. It never closes the socket before `close`, since the daemon takes that for its death.
 */
export class Connection {
  /** The latest. */
  welcome!: Welcome;
  runner!: RunnerActor;
  readonly #id = randomBytes(8).toString('hex');
  readonly #client: SessionClient;
  #socket: Socket | undefined;
  #reporter: NodeJS.Timeout | undefined;
  #isClosed = false;

  static async open(node: Client, options: ConnectionOptions): Promise<Connection> {
    const connection = new Connection(node, options);
    await connection.#dial();
    return connection;
  }

  private constructor(
    private readonly node: Client,
    private readonly options: ConnectionOptions,
  ) {
    const message = `The node in ${node.dataDir} has stopped, or was lost. Start it again, and this process goes on.`;
    this.#client = new SessionClient(
      systemClock,
      { code: 'NOT_RUNNING', message },
      {
        notify: (input) => this.runner?.notify(input),
        welcome: (welcome) => this.#welcomed(welcome),
        event: (event) => options.event?.(event),
        leaving: () => {
          this.#client.tell({ type: 'draining', forMs: this.runner.jobs.longestDrainMs });
          options.leaving?.();
        },
      },
    );
  }

  readonly call: Caller = async (type, ...[input]) => {
    const call = { ...input, type };
    if (Buffer.byteLength(JSON.stringify(call)) > MAX_CALL_BYTES)
      throw new ForgeError('LIMIT_EXCEEDED', `A call may take ${MAX_CALL_BYTES} bytes at most. Shorten it.`);
    return promised((reply) => this.#client.call(call, reply, true)) as never;
  };

  /** Only once nothing here relies on a lease. */
  close(): void {
    this.#isClosed = true;
    this.#client.end(CLIENT_STOPPED);
    clearInterval(this.#reporter);
    // What is still unsent goes out, and no paused daemon keeps this process alive.
    this.#socket?.end().unref();
  }

  /** Resolves at the welcome. */
  async #dial(): Promise<void> {
    const socket = await this.node.openSession(this.#id, this.options.kind);
    const send = (item: ToNode): void => {
      if (item.type === 'call' || item.type === 'frame' || socket.writableLength < MAX_UNSENT_BYTES)
        socket.write(encodeItem(item));
    };
    if (this.#isClosed) return void socket.destroy();
    this.#socket = socket;
    await new Promise<void>((resolve, reject) => {
      let isWelcome = false;
      const take = (item: ToProcess): void => {
        isWelcome ||= item.type === 'welcome';
        if (item.type === 'welcome') resolve(void socket.setTimeout(0));
        if (!this.#isClosed) this.#client.receive(item, send);
      };
      // It stays open but unread, so the leases run out.
      readItems(socket, MAX_ITEM_BYTES, take, () => this.#client.disconnected());
      socket.on('error', () => undefined).on('end', () => socket.destroy());
      socket.on('close', () => {
        reject(new ForgeError('NOT_RUNNING', `Lost the node in ${this.node.dataDir}. See its log, and try again.`));
        if (isWelcome && !this.#isClosed) void this.#redial();
      });
    });
  }

  async #redial(): Promise<void> {
    this.#client.disconnected();
    this.options.lost?.();
    while (!this.#isClosed && !this.#client.isConnected) {
      await sleep(jitter(Math.random, REDIAL_MS));
      if (!this.#isClosed) await this.#dial().catch(() => undefined);
    }
  }

  #welcomed(welcome: Welcome): void {
    const { limits, self } = welcome;
    const { renewAt, held, emit, figures = () => this.runner.jobs.figures } = this.options;
    this.welcome = welcome;
    this.runner ??= new RunnerActor({
      clock: leaseClock,
      random: Math.random,
      limits,
      self,
      session: this.#id,
      renewAt,
      held,
      send: (call, reply) => void this.#send(call, reply),
      transmit: (frame) => this.#client.tell({ type: 'frame', frame }),
      emit: (event) => {
        this.#client.tell({ type: 'emit', event });
        emit?.(event);
      },
    });
    let wasAny = false;
    const report = (): void => {
      const latest = figures();
      if (wasAny || latest.length > 0) this.#client.tell({ type: 'figures', figures: latest });
      wasAny = latest.length > 0;
    };
    clearInterval(this.#reporter);
    this.#reporter = setInterval(report, FIGURES_EVERY_MS).unref();
    this.options.welcome?.(welcome);
  }

  async #send(call: LeaderCall, reply: Reply): Promise<void> {
    const { mayRelease } = this.options;
    if (call.type === 'release' && mayRelease && !(await mayRelease())) reply({ value: undefined });
    else this.#client.call(call, reply, false);
  }
}
