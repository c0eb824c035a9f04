import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { ROOT } from './support/program.js';
import { test } from './support/sandbox.js';

const benchmarks = readdirSync(join(ROOT, 'bench')).filter((name) => name.endsWith('.js'));

// CI runs no benchmark, so nothing else would notice that one imports what is gone.
test.for(benchmarks)('bench/%s loads', async (name, { sandbox }) => {
  const exit = await sandbox.run([join(ROOT, 'bench', name), '--help']).exited;
  expect(exit).toMatchObject({ code: 0, stdout: expect.stringContaining('Usage:') });
});
