// What does a large table cost one real node? Scripted members feed it over the real wire, with a key.
import { program } from 'commander';
import { describeMachine, plainTable } from './kit/figures.js';
import { atLeast, listOf } from './kit/options.js';
import { withProgress } from './kit/progress.js';
import { measure, STEPS } from './scale/measure.js';
import { scaleTable } from './scale/table.js';

const { members: sizes, json } = program
  .name('npm run bench:scale --')
  .option('--members <sizes>', 'table sizes, with commas', listOf(atLeast(10)), [1000, 10_000])
  .option('--json', 'print JSON')
  .parse()
  .opts();
if (process.platform !== 'linux') program.error('This benchmark reads /proc. Run it on Linux.');

const results = [];
await withProgress(sizes.length * STEPS.length, async (bar) => {
  for (const size of sizes) results.push(await measure(size, (name) => bar.increment({ step: `${size}: ${name}` })));
});
const report = { machine: describeMachine(), results };
// A transport cannot be closed but with its thread.
process.stdout.write(`${json ? JSON.stringify(report) : plainTable(scaleTable(report))}\n`, () => process.exit());
