import { type ChildProcessWithoutNullStreams, execFileSync, spawn, spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { expect } from 'vitest';
import { eventually } from './eventually.js';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

/** Node cannot open a terminal, so this tells a process that its pipes are one. */
export const AS_TERMINAL: Launch = {
  nodeFlags: [
    '--import',
    'data:text/javascript,process.stdin.isTTY = true; Object.assign(process.stdout, { isTTY: true, hasColors: () => false })',
  ],
  env: { TERM: 'xterm' },
};

export interface Launch {
  cwd?: string;
  env?: NodeJS.ProcessEnv;
  /** Flags for Node itself, such as a memory cap. */
  nodeFlags?: string[];
  /** Arguments for the shell's `ulimit`, such as `-f 1`. */
  ulimit?: string;
}

interface Exit {
  /** The exit code, or the signal that ended it. */
  code: number | NodeJS.Signals;
  stdout: string;
  stderr: string;
}

const inherited = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('FORGE_')));

/** A Node process, and all that it has printed. */
export class Program {
  readonly child: ChildProcessWithoutNullStreams;
  readonly exited: Promise<Exit>;
  stdout = '';
  stderr = '';

  constructor(args: string[], { cwd, env, nodeFlags = [], ulimit }: Launch = {}) {
    const limited = ulimit ? ['sh', '-c', `ulimit ${ulimit} && exec "$@"`, 'sh'] : [];
    const [command, ...rest] = [...limited, process.execPath, ...nodeFlags, ...args];
    this.child = spawn(command, rest, { cwd, env: { ...inherited, ...env } });
    this.child.stdin.on('error', () => undefined);
    for (const name of ['stdout', 'stderr'] as const) {
      this.child[name].setEncoding('utf8').on('data', (text) => {
        this[name] += text;
      });
    }
    this.exited = new Promise((resolve) => {
      this.child.on('close', (code, signal) =>
        resolve({ code: code ?? (signal as NodeJS.Signals), stdout: this.stdout, stderr: this.stderr }),
      );
    });
  }

  get isRunning() {
    return this.child.exitCode === null && this.child.signalCode === null;
  }

  /** Each whole line of standard output so far, as JSON. */
  get jsonLines() {
    return this.stdout
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  }

  /** The most memory that it has ever held or, where the system keeps no such figure, what it holds now. */
  get peakRssMb() {
    const kilobytes =
      process.platform === 'linux'
        ? /VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${this.child.pid}/status`, 'utf8'))?.[1]
        : execFileSync('ps', ['-o', 'rss=', '-p', String(this.child.pid)], { encoding: 'utf8' });
    return Number(kilobytes) / 1024;
  }

  /** Waits for the text to be among the latest output. */
  printed(text: string | RegExp) {
    return eventually(() => expect(this.stdout.slice(-20_000)).toMatch(text));
  }

  signal(name: NodeJS.Signals) {
    this.child.kill(name);
  }

  /** Sends the signal, and waits for the exit. */
  end(name: NodeJS.Signals = 'SIGTERM') {
    this.signal(name);
    return this.exited;
  }
}

/** A failure as users are promised it: the exit code, and one line that starts with the error's code. */
export function expectFailure(exit: Exit, exitCode: 1 | 2 | 75, code: string, says: string | RegExp = '') {
  expect(exit.stderr).toMatch(new RegExp(`^${code}: [^\\n]+\\n$`));
  expect(exit.stderr).toMatch(says);
  expect(exit.code).toBe(exitCode);
}

/** A zombie, which only waits to be collected, is not. */
export function isRunning(pid: number) {
  return /^\s*[^Z\s]/.test(spawnSync('ps', ['-o', 'stat=', '-p', String(pid)], { encoding: 'utf8' }).stdout);
}
