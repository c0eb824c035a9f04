// Runs the manual's code as a reader would: saved in a clone, beside a daemon that the guide's own command started.
import { execFileSync } from 'node:child_process';
import { readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { connect } from '../../dist/index.js';
import { eventually } from './eventually.js';
import { isRunning, type Launch, type Program, ROOT } from './program.js';
import type { Sandbox } from './sandbox.js';

export const textOf = (path: string) => readFileSync(join(ROOT, path), 'utf8');

/** The first block of code on a page that holds this text. */
export function blockWith(text: string, page = 'docs/guide.md') {
  const blocks = Array.from(textOf(page).matchAll(/^```\w+\n(.*?)^```/gms), ([, code]) => code);
  const found = blocks.find((code) => code.includes(text));
  if (!found) throw new Error(`${page} has no code with ${text}`);
  return found;
}

/** Makes the sandbox a clone that has each of the guide's programs, under the name in its first line. */
export function cloneIn(sandbox: Sandbox) {
  for (const name of ['dist', 'node_modules']) symlinkSync(join(ROOT, name), join(sandbox.dir, name));
  for (const name of ['package.json', 'node.json']) sandbox.write(name, textOf(name));
  for (const [, code, name] of textOf('docs/guide.md').matchAll(/^```\w+\n((?:\/\/|#) ([\w.-]+)\n.*?)^```/gms))
    sandbox.write(name, code);
}

/** A clone with the guide's daemon running, on a free port. It resolves with a client of that daemon. */
export async function cloneWithDaemon(sandbox: Sandbox) {
  cloneIn(sandbox);
  const env = { ...process.env, FORGE_BIND: sandbox.defaults.bind, FORGE_CLUSTER: sandbox.defaults.cluster };
  const script = `${blockWith('> daemon.log')} echo $!`;
  const pid = Number(
    execFileSync('sh', ['-c', script], { cwd: sandbox.dir, env, stdio: ['ignore', 'pipe', 'ignore'] }),
  );
  sandbox.defer(() => process.kill(pid, 'SIGKILL') && eventually(() => expect(isRunning(pid)).toBe(false)));
  const node = await eventually(() => connect({ config: join(sandbox.dir, 'node.json') }));
  sandbox.defer(() => node.stop());
  const hasWaiters = (name: string, count: number) =>
    eventually(async () => expect((await node.quorum.lease(name)).waiterCount).toBe(count));
  return { node, hasWaiters };
}

/** Runs a line of the manual that starts with `forge-cli`, and has no quotes. */
export function runCommand(sandbox: Sandbox, line: string, launch?: Launch) {
  const [program, ...args] = line.replace(/#.*/, '').trim().split(/ +/);
  expect(program).toBe('forge-cli');
  return sandbox.spawnCli(args, launch);
}

export const tokensOf = ({ stdout }: { stdout: string }) =>
  Array.from(stdout.matchAll(/token (\d+)\n/g), ([, n]) => Number(n));

/** Waits until the program prints a token above this one. */
export function takesOver(program: Program, earlier = 0) {
  return eventually(() => {
    expect(tokensOf(program).at(-1), program.stderr).toBeGreaterThan(earlier);
    return tokensOf(program).at(-1);
  });
}
