import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import { ForgeError, messageOf } from '../protocol/errors.js';
import { quote } from '../protocol/text.js';

/** If this process is killed outright, the pipe closes and this shell ends the command, which would run on unleased. */
const GUARD = 'read -r group && { read -r _; kill -s KILL -- "-$group"; }';

export function exitCodeOf(signal: NodeJS.Signals): number {
  return 128 + constants.signals[signal];
}

/** A command and all that it starts. */
export class ProcessGroup {
  readonly #id: number;
  readonly #guard: ChildProcess;

  static async start([file = '', ...args]: string[], env: Record<string, string>): Promise<ProcessGroup> {
    const guard = spawn('/bin/sh', ['-c', GUARD], { detached: true, stdio: ['pipe', 'ignore', 'ignore'] });
    try {
      await once(guard, 'spawn');
      const child = spawn(file, args, { detached: true, stdio: 'inherit', env: { ...process.env, ...env } });
      if (child.pid) guard.stdin.write(`${child.pid}\n`);
      const exited = new Promise<number>((resolve) =>
        child.on('exit', (code, signal) => resolve(code ?? exitCodeOf(signal ?? 'SIGKILL'))),
      );
      await once(child, 'spawn');
      return new ProcessGroup(child.pid as number, guard, exited);
    } catch (error) {
      guard.kill('SIGKILL');
      throw new ForgeError(
        'COMMAND_FAILED',
        `Cannot run ${quote(file)} (${messageOf(error)}). Check its name and its permissions.`,
      );
    }
  }

  private constructor(
    id: number,
    guard: ChildProcess,
    readonly exited: Promise<number>,
  ) {
    this.#id = id;
    this.#guard = guard;
  }

  signal(signal: NodeJS.Signals): void {
    try {
      process.kill(-this.#id, signal);
    } catch {
      // It has ended already.
    }
  }

  end(): void {
    this.signal('SIGKILL');
    this.#guard.kill('SIGKILL');
  }
}
