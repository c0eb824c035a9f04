import { type ChildProcess, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { closeSync, constants, openSync } from 'node:fs';
import type { Socket } from 'node:net';
import { fileURLToPath } from 'node:url';
import { hostFlags, PNP_LOADER } from '../../actors/runtime/thread-options.js';
import {
  CHANNEL_FD,
  CLOCK_GRAIN_MS,
  type Ending,
  type Notice,
  OVERDUE_AT,
  openChannel,
  type Release,
  type Request,
  type Result,
  sharedClockMs,
} from './channel.js';
import { adoptDescendants, type Descendants, killAll, MARK, traceDescendants } from './descendants.js';
import { Linux } from './linux.js';
import { isStop, kill } from './signals.js';

/**
 * No debugger can listen on a multicast address, even before our code runs. `--disable-sigusr1` is not in Node 20,
 * and would hide the signal from the warden.
 */
const NO_DEBUGGER = '--inspect-port=[ff01::]:0';
const START_TIMEOUT_MS = 60_000;
const EXIT_GRACE_MS = 1000;
const YEAR_MS = 365 * 86_400_000;

/** One for the process, since a singleton has a new warden for each run. */
let feedWatchdog: ((timeoutMs: number) => void) | undefined;

/** forge-cli's side of the warden. If the warden fails, this kills the command's descendants itself. */
export class WardenClient {
  /** Without a subreaper, only a process group of its own contains the command, and that costs it the terminal. */
  readonly hasTerminal: boolean;
  /** Resolves once a command can be run at once. */
  readonly ready: Promise<void>;
  /** Resolves once no descendant is left, or some have outlasted SIGKILL. */
  readonly ended: Promise<Result>;
  readonly #mark = randomUUID();
  readonly #child: ChildProcess;
  readonly #socket: Socket;
  readonly #send: (request: Request) => void;
  readonly #adopted: Descendants | undefined;
  readonly #closed = new AbortController();
  readonly #exited: Promise<unknown>;
  #warden: number | undefined;
  #command: number | undefined;
  #resolveEnded: ((result: Result | Promise<Result>) => void) | undefined;

  constructor() {
    const linux = Linux.load();
    this.hasTerminal = linux !== undefined && hasControllingTerminal();
    feedWatchdog ??= linux?.watchdog();
    const onDeath = (): void => this.kill({ type: 'unwatched' });
    this.#adopted =
      linux &&
      adoptDescendants(
        linux,
        (pid, status) => {
          if (pid !== this.#child.pid || isStop(status)) return;
          // Collected here, so Node will never learn of its exit.
          this.#child.unref();
          queueMicrotask(onDeath);
        },
        this.#closed.signal,
      );
    const entry = fileURLToPath(new URL(linux ? 'guard.js' : 'main.js', import.meta.url));
    this.#child = spawn(process.execPath, [NO_DEBUGGER, entry], {
      detached: !this.hasTerminal,
      stdio: [0, 1, 2, 'pipe'],
      env: wardenEnv(),
    });
    this.#socket = this.#child.stdio[CHANNEL_FD] as Socket;
    let resolveReady: () => void;
    this.ready = new Promise((resolve) => {
      resolveReady = resolve;
    });
    this.ended = new Promise((resolve) => {
      this.#resolveEnded = resolve;
    });
    this.#send = openChannel<Notice, Request>(this.#socket, (notice) => {
      if (notice.type === 'ready') {
        this.#warden = notice.pid;
        resolveReady();
      } else if (notice.type === 'started') this.#command = notice.pid;
      else this.#end(() => notice.result);
    });
    this.#exited = new Promise((resolve) => this.#child.on('exit', resolve));
    this.#child.on('error', onDeath).on('exit', onDeath);
    this.#socket.on('close', onDeath);
    const startTimer = setTimeout(onDeath, START_TIMEOUT_MS).unref();
    void this.ready.then(() => clearTimeout(startTimer));
    // Until the next command runs, this process may be stopped for as long as anyone likes.
    feedWatchdog?.(YEAR_MS);
  }

  releaseOnDeath(release: Release): void {
    this.#send({ type: 'release', release });
  }

  run(command: string[], env: NodeJS.ProcessEnv, ttlMs: number): void {
    const job = { command, env: { ...env, [MARK]: this.#mark }, ttlMs, hasTerminal: this.hasTerminal };
    this.#send({ type: 'run', job });
  }

  renew(lease: { readonly ttlMs: number; remainingMs(): number }): void {
    if (this.#closed.signal.aborted) return;
    // The shared clock is read first, so that a pause between the two readings makes the expiry early.
    this.#send({ type: 'expiry', atMs: sharedClockMs() + lease.remainingMs() - CLOCK_GRAIN_MS });
    // This process may be the only one left to kill the command, so no SIGSTOP of it may outlast the lease.
    // Resumed any sooner, it could renew, and hold the lease for a command that is still stopped.
    feedWatchdog?.(lease.remainingMs() - lease.ttlMs * OVERDUE_AT);
    this.#resume();
  }

  forward(signal: NodeJS.Signals): void {
    this.#send({ type: 'signal', signal });
  }

  /** Does without the warden, unless the end has come already. */
  kill(ending: Ending): void {
    this.#end(async () => {
      const descendants = this.#adopted ?? traceDescendants(this.#mark, this.#command);
      const watchers = this.#watchers();
      void this.close();
      // The guard and the warden go last, since this process may yet be killed half-way.
      await killAll(() => [...descendants()].filter((pid) => !watchers.includes(pid)));
      return { ending, survivors: await killAll(descendants) };
    });
  }

  /** Has the warden kill whatever is left, and exit. The guard follows it, and then this resolves. */
  close(): Promise<unknown> {
    if (this.#closed.signal.aborted) return this.#exited;
    this.#closed.abort();
    this.#resolveEnded = undefined;
    this.#send({ type: 'release' });
    this.#socket.destroy();
    this.#resume();
    setTimeout(() => this.#child.unref(), EXIT_GRACE_MS).unref();
    return this.#exited;
  }

  /** The warden has no watchdog until it runs the command, and none at all without a subreaper. */
  #resume(): void {
    for (const pid of this.#watchers()) kill(pid, 'SIGCONT');
  }

  /** The guard and the warden. Until the warden has given its pid, there is no other descendant. */
  #watchers(): number[] {
    const pids = this.#warden ? [this.#child.pid, this.#warden] : [this.#child.pid, ...(this.#adopted?.() ?? [])];
    return pids.filter((pid) => pid !== undefined);
  }

  #end(result: () => Result | Promise<Result>): void {
    this.#resolveEnded?.(result());
    this.#resolveEnded = undefined;
  }
}

function hasControllingTerminal(): boolean {
  try {
    closeSync(openSync('/dev/tty', constants.O_RDONLY | constants.O_NONBLOCK));
    return true;
  } catch {
    return false;
  }
}

/** Node's settings are meant for the command, and may load an agent or open a debugger. */
function wardenEnv(): NodeJS.ProcessEnv {
  const kept = Object.entries(process.env).filter(([name]) => !name.startsWith('NODE_'));
  const loaders = hostFlags().filter((flag) => PNP_LOADER.test(flag));
  return { ...Object.fromEntries(kept), NODE_OPTIONS: loaders.map((flag) => JSON.stringify(flag)).join(' ') };
}
