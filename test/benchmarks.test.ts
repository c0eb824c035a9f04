import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { simulatedStage } from '../bench/agreement/stages.js';
import { MEASURES, runTrial } from '../bench/agreement/trial.js';
import { judge, STEP_MS } from '../bench/locks/steps.js';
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

const stepsOf = (tenure, ...times) => times.map((atMs) => ({ tenure, atMs }));

test('bench/locks.js adds up the gaps between owners', () => {
  const steps = [...stepsOf('c', 150, 153), ...stepsOf('a', 0, 3), ...stepsOf('b', 103, 106)];
  expect(judge(steps)).toEqual({ handovers: 2, noneMs: 144, twoMs: 0, staleSteps: 0, isStillTwo: false });
});

test('bench/locks.js counts the steps of an owner that wakes, and not its pause', () => {
  const steps = [...stepsOf('a', 0, 12_000, 12_004), ...stepsOf('b', 5000, 12_002, 14_000)];
  expect(judge(steps)).toEqual({ handovers: 1, noneMs: 5000, twoMs: 4 + STEP_MS, staleSteps: 2, isStillTwo: false });
});

test('bench/locks.js tells of two owners that last to the end', () => {
  const steps = [...stepsOf('a', 0, 5000, 5003, 12_000), ...stepsOf('b', 5001, 12_001)];
  expect(judge(steps)).toMatchObject({ staleSteps: 2, isStillTwo: true });
});
