import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Command } from 'commander';
import { expect } from 'vitest';
import { forgeCli } from '../../dist/cli/forge-cli.js';
import { ROOT } from '../support/program.js';
import { test } from '../support/sandbox.js';

function leavesOf({ commands }: Command, words: string[] = []): [string, Command][] {
  return commands.flatMap((command) => {
    const path = [...words, command.name()];
    return command.commands.length > 0 ? leavesOf(command, path) : [[path.join(' '), command]];
  });
}

test.for(leavesOf(forgeCli()))('%s has examples of itself in its help', ([name, command]) => {
  const parts: string[] = [];
  command.configureOutput({ writeOut: (text) => parts.push(text) }).outputHelp();
  expect(parts.join('')).toContain(`Examples:\n  forge-cli ${name}`);
});

test('--help is printed with no node running, and is no failure', async ({ sandbox }) => {
  expect(await sandbox.cli(['node', 'cordon', '--help'])).toEqual({
    code: 0,
    stdout: expect.stringContaining('forge-cli node cordon n2'),
    stderr: '',
  });
});

test('--version is the package’s', async ({ sandbox }) => {
  const { version } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  expect(await sandbox.cli(['--version'])).toEqual({ code: 0, stdout: `${version}\n`, stderr: '' });
});

test('--help is no failure when its reader has gone', async ({ sandbox }) => {
  const help = sandbox.spawnCli(['--help']);
  help.child.stdout.destroy();
  expect(await help.exited).toMatchObject({ code: 0, stderr: '' });
});
