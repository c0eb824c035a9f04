import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { simulatedStage } from '../bench/agreement/stages.js';
import { MEASURES, runTrial } from '../bench/agreement/trial.js';
import { ROOT } from './support/program.js';
import { test } from './support/sandbox.js';

const benchmarks = readdirSync(join(ROOT, 'bench')).filter((name) => name.endsWith('.js'));

// CI runs no benchmark, so nothing else would notice that one imports what is gone.
test.for(benchmarks)('bench/%s loads', async (name, { sandbox }) => {
  const exit = await sandbox.run([join(ROOT, 'bench', name), '--help']).exited;
  expect(exit).toMatchObject({ code: 0, stdout: expect.stringContaining('Usage:') });
});

test('the simulated half of bench/agreement.js gives every figure', async () => {
  const figures = await runTrial(simulatedStage(1), 5, () => undefined);
  expect(Object.keys(MEASURES).filter((name) => !Number.isFinite(figures[name]))).toEqual([]);
});
