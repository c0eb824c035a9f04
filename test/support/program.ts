import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { expect } from 'vitest';
import { eventually } from './eventually.js';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

export interface Launch {
  cwd?: string;
  env?: NodeJS.ProcessEnv;
  /** Flags for Node itself, such as a memory cap. */
  nodeFlags?: string[];
}

export interface Exit {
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

  constructor(args: string[], { cwd, env, nodeFlags = [] }: Launch = {}) {
    this.child = spawn(process.execPath, [...nodeFlags, ...args], { cwd, env: { ...inherited, ...env } });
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

  /** The most memory that it has ever held. Linux only. */
  get peakRssMb() {
    return Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${this.child.pid}/status`, 'utf8'))?.[1]) / 1024;
  }

  printed(text: string | RegExp) {
    return eventually(() => expect(this.stdout).toMatch(text));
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
export function expectFailure(exit: Exit, exitCode: 1 | 2, code: string, says: string | RegExp = '') {
  expect(exit.stderr).toMatch(new RegExp(`^${code}: [^\\n]+\\n$`));
  expect(exit.stderr).toMatch(says);
  expect(exit.code).toBe(exitCode);
}
