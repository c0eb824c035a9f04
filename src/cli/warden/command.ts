import { spawn } from 'node:child_process';
import { constants } from 'node:os';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Ending, Job } from './channel.js';
import { adoptDescendants, type Descendants, MARK, traceDescendants } from './descendants.js';
import type { Linux } from './linux.js';
import { ENDING, exitCodeOf, forwardedSignals, isStop, kill } from './signals.js';

/** Stands in for the guard where there is no subreaper: it kills the command's group when the warden dies. */
const GROUP_GUARD = `trap '' HUP INT TERM; read -r group && { read -r _; kill -s KILL -- "-$group"; }`;
/** How long forge-cli may take to forward its copy of a signal to the process group. */
const ECHO_MS = 2000;

/** The user's command, as the warden's child. */
export class Command {
  /** Undefined if it could not be started. */
  readonly pid: number | undefined;
  readonly descendants: Descendants;
  readonly #hasTerminal: boolean;
  /** Signals that this process got too, so that they were sent to the whole group and the command has them. */
  #delivered: { signal: NodeJS.Signals; atMs: number }[] = [];

  constructor(
    { command, env, hasTerminal }: Job,
    private readonly linux: Linux | undefined,
    private readonly onEnd: (ending: Ending) => void,
  ) {
    const [file = '', ...args] = command;
    this.#hasTerminal = hasTerminal;
    const adopted = linux && adoptDescendants(linux, (pid, status) => pid === this.pid && this.#waited(status));
    const guard = linux ? undefined : spawn('/bin/sh', ['-c', GROUP_GUARD], { detached: true });
    const child = spawn(file, args, { detached: !hasTerminal, stdio: 'inherit', env });
    this.pid = child.pid;
    if (child.pid) {
      linux?.signalOnExit(hasTerminal ? child.pid : -child.pid, 'SIGKILL');
      guard?.stdin.write(`${child.pid}\n`);
    }
    this.descendants = adopted ?? traceDescendants(String(env[MARK]), child.pid);
    child.on('error', ({ message }) => onEnd({ type: 'unstartable', reason: message }));
    child.on('exit', (code, signal) => onEnd({ type: 'exited', exitCode: code ?? exitCodeOf(signal ?? 'SIGKILL') }));
    if (!hasTerminal) return;
    for (const signal of forwardedSignals(hasTerminal)) process.on(signal, () => this.#received(signal));
    // Ctrl-Z does not stop forge-cli, so no shell would resume the command.
    process.on('SIGTSTP', () => this.#signalGroup('SIGCONT'));
  }

  /** Passes on a signal that forge-cli got, unless the command got it as well, as it does a terminal's Ctrl-C. */
  async forward(signal: NodeJS.Signals): Promise<void> {
    // This process's own copy was sent first, but the event loop may report it one turn later.
    await nextTurn();
    await nextTurn();
    const index = this.#recentlyDelivered().findIndex((each) => each.signal === signal);
    if (index >= 0) this.#delivered.splice(index, 1);
    else if (ENDING.includes(signal)) this.#signalGroup(signal);
    else if (this.pid) kill(this.pid, signal);
  }

  #received(signal: NodeJS.Signals): void {
    // Some commands, such as `timeout`, leave the group.
    if (this.pid && this.linux?.groupOf(this.pid) === this.linux?.groupOf(process.pid))
      this.#recentlyDelivered().push({ signal, atMs: performance.now() });
  }

  #recentlyDelivered(): { signal: NodeJS.Signals; atMs: number }[] {
    this.#delivered = this.#delivered.filter(({ atMs }) => performance.now() - atMs < ECHO_MS);
    return this.#delivered;
  }

  #signalGroup(signal: NodeJS.Signals): void {
    if (!this.pid) return;
    const group = this.linux?.groupOf(this.pid);
    // On a terminal the group also holds forge-cli, and perhaps the script or pipeline around it.
    const targets = this.#hasTerminal
      ? [...this.descendants()].filter((pid) => this.linux?.groupOf(pid) === group)
      : [-this.pid];
    for (const target of targets) kill(target, signal);
  }

  /** The subreaper may collect the command before Node does. */
  #waited(status: number): void {
    const [signal, code] = [status & 0x7f, status >> 8];
    if (!isStop(status)) this.onEnd({ type: 'exited', exitCode: signal ? 128 + signal : code });
    else if (code === constants.signals.SIGTSTP) this.#signalGroup('SIGCONT');
  }
}
