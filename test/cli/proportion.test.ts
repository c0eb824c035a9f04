import { join } from 'node:path';
import { expect } from 'vitest';
import { leasesText } from '../../dist/cli/lease-commands.js';
import { ForgeError } from '../../dist/index.js';
import { ROOT } from '../support/program.js';
import { test } from '../support/sandbox.js';

test('a table for people has shard-2 before shard-10', () => {
  const leases = ['shard-10', 'shard-2'].map((name) => ({ name, holder: 'n1', token: 7, ttlMs: 5000 }));
  expect(leasesText(leases).split('\n')).toEqual([
    'NAME      HOLDER  TOKEN   TTL',
    'shard-2   n1          7  5.0s',
    'shard-10  n1          7  5.0s',
  ]);
});

test('an error is short whatever input it repeats, and keeps its cause and its remedy', () => {
  const { message } = new ForgeError('INVALID_ARGUMENT', `The name ${'x'.repeat(2 ** 20)} is too long. Shorten it.`);
  expect(message).toMatch(/^The name x{1,500}…x{1,500} is too long. Shorten it.$/);
});

test.for([[''], ['node ls --status'], ['node ls --tag'], ['broadcast topic'], ['agent --config']])(
  'forge-cli %s does not echo a huge argument',
  async ([words], { sandbox }) => {
    const { code, stderr } = await sandbox.run([
      join(ROOT, 'dist/cli.js'),
      ...words.split(' ').filter(Boolean),
      'x'.repeat(100_000),
    ]).exited;
    expect(code).toBe(2);
    expect(stderr.length).toBeLessThan(1000);
  },
);
