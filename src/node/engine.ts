import { setTimeout as sleep } from 'node:timers/promises';
import { Supervisor } from '../actors/actor-system.js';
import type { Config } from '../config/config.js';
import { ForgeError, messageOf } from '../protocol/core/errors.js';
import { Throttle } from '../protocol/core/warnings.js';
import { BLANK_STATE, LEAVE_LINGER_MS, type MembershipCommand, type SavedState } from '../protocol/membership/io.js';
import { claimDataDir } from '../storage/data-dir.js';
import { StateFile } from '../storage/state-file.js';
import { TokenGuard } from '../storage/token-guard.js';
import type { NodeEvent } from './events.js';
import { requirePermissions } from './permissions.js';
import type { QuorumHandle } from './quorum-handle.js';

/** The longest that any one step may hold up a stop. */
const STOP_STEP_MS = 600;

export type Closer = () => Promise<void>;

export interface EngineListener {
  event(event: NodeEvent): void;
  viewLost(): void;
  /** With an error if it had to stop. */
  stopped(error: ForgeError | undefined): void;
}

/** What is behind a node's handle: its data directory and its actors, brought up and taken down in order. */
export class Engine {
  readonly #config: Config;
  readonly #listener: EngineListener;
  readonly #stateFile: StateFile | undefined;
  readonly #guard: TokenGuard;
  readonly #warnings = new Throttle();
  /** Run in reverse when the node stops. */
  readonly #closers: Closer[] = [];
  #supervisor: Supervisor | undefined;
  #quorum: QuorumHandle | undefined;
  #stopReason: ForgeError | undefined;
  #stopping: Promise<void> | undefined;
  #isTornDown = false;

  constructor(config: Config, listener: EngineListener) {
    this.#config = config;
    this.#listener = listener;
    this.#stateFile = config.dataDir ? new StateFile(config.dataDir, config) : undefined;
    this.#guard = new TokenGuard(config.dataDir);
  }

  get supervisor(): Supervisor {
    return this.#supervisor as Supervisor;
  }

  /** The supervisor, for as long as the node takes calls. */
  get running(): Supervisor {
    this.requireRunning();
    return this.supervisor;
  }

  get quorum(): QuorumHandle | undefined {
    return this.#quorum;
  }

  get stopReason(): ForgeError | undefined {
    return this.#stopReason;
  }

  requireRunning(): void {
    if (this.#stopReason) throw stoppedError();
  }

  /** All that can fail does so before any peer has heard of this node, and leaves nothing open. */
  async start(doors: readonly (() => Promise<Closer | undefined>)[]): Promise<void> {
    const { dataDir, quorum } = this.#config;
    try {
      requirePermissions(this.#config);
      if (dataDir) this.#closers.push(await claimDataDir(dataDir));
      const saved = (await this.#stateFile?.load()) ?? BLANK_STATE;
      if (quorum) await this.#guard.load(quorum);
      const supervisor = this.#supervise(saved);
      await this.#stateFile?.save(saved);
      await supervisor.prepare();
      if (quorum) {
        const { QuorumHandle } = await import('./quorum-handle.js');
        // Not through `running`: leases are still released while the node is stopping.
        this.#quorum = new QuorumHandle(
          (command) => (this.#isTornDown ? Promise.reject(stoppedError()) : supervisor.askQuorum(command)),
          quorum,
          this.#guard,
        );
      }
      for (const open of doors) {
        const close = await open();
        if (close) this.#closers.push(close);
      }
      await supervisor.begin();
    } catch (error) {
      await this.#tearDown(stoppedError());
      throw error;
    }
  }

  /** Resolves once the change is on disk too. */
  async askDurably(command: MembershipCommand): Promise<void> {
    await this.running.ask(command);
    await this.#stateFile?.flush().catch((error) => {
      throw new ForgeError(
        'STORAGE_FAILED',
        `The change is in effect and the cluster has been told, but it was not saved here. ${messageOf(error)}`,
      );
    });
  }

  stop(error?: ForgeError): Promise<void> {
    const reason = error ?? stoppedError();
    this.#stopReason ??= reason;
    this.#stopping ??= (async () => {
      await briefly(this.#quorum?.endClaims(reason));
      // A node that must stop says no goodbye: under a taken id, it would bury the rightful holder.
      if (!error) await this.#sayGoodbye();
      await this.#tearDown(reason);
      this.#listener.stopped(error);
    })();
    return this.#stopping;
  }

  #supervise(saved: SavedState): Supervisor {
    this.#supervisor = new Supervisor(this.#config, saved, {
      ...this.#listener,
      persist: (state) => this.#stateFile?.save(state).catch((error) => this.#warnOfStorage(error)),
      tokenSource: (source) => this.#guard.observe(source),
      halt: (error) => void this.stop(error),
    });
    return this.#supervisor;
  }

  #warnOfStorage(error: unknown): void {
    const code = 'STORAGE_FAILED';
    if (this.#warnings.admits(code, performance.now()))
      this.#listener.event({ event: 'warning', code, message: messageOf(error) });
  }

  async #sayGoodbye(): Promise<void> {
    if (this.#quorum) await briefly(this.supervisor.askQuorum({ type: 'retire' }));
    await briefly(this.supervisor.ask({ type: 'leave' }).then(() => sleep(LEAVE_LINGER_MS)));
  }

  async #tearDown(reason: ForgeError): Promise<void> {
    this.#isTornDown = true;
    await briefly(this.#supervisor?.quorum?.call((quorum) => quorum.close()));
    await Promise.all([this.#supervisor?.stop(reason), briefly(this.#stateFile?.flush())]);
    for (const close of this.#closers.splice(0).reverse()) await close();
  }
}

function stoppedError(): ForgeError {
  return new ForgeError('STOPPED', 'This node has stopped. Start a new one.');
}

/** Waits for the work to end, well or badly, but not for long. */
function briefly(work: Promise<unknown> | undefined): Promise<unknown> {
  return Promise.race([work?.catch(() => undefined), sleep(STOP_STEP_MS, undefined, { ref: false })]);
}
