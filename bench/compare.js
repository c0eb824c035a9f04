// forge-cluster beside Serf, etcd and Node's own floor, in one run, each with its default settings.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { Worker } from 'node:worker_threads';
import { Option, program } from 'commander';
import { SERF_TOOLS } from '../lab/serf.js';
import { failover, lease } from './compare/consensus.js';
import { ALONE, TOGETHER } from './compare/membership.js';
import { bareMemoryMb, cli, start } from './compare/processes.js';
import { PRODUCTS } from './compare/products.js';
import { rowsOf } from './compare/rows.js';
import { compareTable } from './compare/table.js';
import { describeMachine, plainTable } from './kit/figures.js';
import { exitWithoutLab } from './kit/lab.js';
import { atLeast, listOf, oneOf } from './kit/options.js';
import { withProgress } from './kit/progress.js';

/** These have one size. The short and noisy ones take more trials. */
const FIXED = {
  start: { run: start, nodes: 1, trialsTimes: 3 },
  cli: { run: cli, nodes: 1, trialsTimes: 3 },
  lease: { run: lease, nodes: 3, trialsTimes: 1 },
  failover: { run: failover, nodes: 3, trialsTimes: 2 },
};
const MEASURES = Object.keys({ ...FIXED, ...ALONE, ...TOGETHER });

const {
  nodes: sizes,
  trials,
  only,
  json,
  out,
} = program
  .name('npm run bench --')
  .description('The full run takes about 25 minutes, and needs an otherwise idle machine.')
  .option('--nodes <sizes>', 'cluster sizes, with commas', listOf(atLeast(5)), [5, 16, 32])
  .option('--trials <count>', 'for each row', atLeast(1), 5)
  .option('--only <measures>', 'with commas', listOf(oneOf(MEASURES)), MEASURES)
  .addOption(new Option('--quick', 'one trial on 5 nodes, in under five minutes').implies({ nodes: [5], trials: 1 }))
  .option('--json', 'print JSON, with every trial')
  .option('--out <file>', 'keep that JSON in a file, from the first trial on')
  .parse()
  .opts();
exitWithoutLab({ ...SERF_TOOLS, etcd: 'etcd-server', 'dpkg-query': 'dpkg' });
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

const chosen = (measures) => Object.keys(measures).filter((name) => only.includes(name));
// `serf version` is not kept up to date in Debian's build.
const versions = String(execFileSync('dpkg-query', ['--show', 'serf', 'etcd-server']))
  .trim()
  .replaceAll('\t', ' ')
  .replace('\n', ', ');
const samples = [];
const failures = [];
const results = () => ({
  machine: describeMachine(),
  versions,
  trials,
  seconds: process.uptime(),
  failures,
  rows: rowsOf(samples),
});
const save = () => out && writeFileSync(out, JSON.stringify(results()));
try {
  save();
} catch (error) {
  program.error(`Cannot write the --out file: ${error.message}`);
}

const fixedTrials = chosen(FIXED).reduce((total, name) => total + FIXED[name].trialsTimes, 0);
await withProgress(2 * trials * (fixedTrials + sizes.length * chosen({ ...ALONE, ...TOGETHER }).length), runAll);
save();
console.log(json ? JSON.stringify(results()) : plainTable(compareTable(results())));
if (failures.length > 0) program.error(failures.join('\n'));

async function runAll(bar) {
  for (const name of chosen(FIXED)) {
    const { run, nodes, trialsTimes } = FIXED[name];
    const report = (side, figures) => {
      record(side, nodes, figures);
      bar.increment({ step: name });
    };
    await run(trials * trialsTimes, report).catch((error) => failures.push(`${name}: ${error.message}`));
  }
  for (const memoryOverBare of only.includes('idle') ? await bareMemoryMb(trials) : []) {
    for (const nodes of sizes) record('theirs', nodes, { memoryOverBare });
  }
  for (const nodes of sizes) {
    for (const side of Object.keys(PRODUCTS)) await runLab(side, nodes, chosen(ALONE), bar);
  }
  // Serf waits longest and takes little CPU, so all its clusters run at once, while ours take turns.
  const serfLabs = sizes.map((nodes) => runLab('theirs', nodes, chosen(TOGETHER), bar));
  for (const nodes of sizes) await runLab('ours', nodes, chosen(TOGETHER), bar);
  await Promise.all(serfLabs);
}

/** A lab that fails is reported at the end, and the others go on. */
async function runLab(side, nodes, measures, bar) {
  if (measures.length === 0) return;
  const what = `${nodes} nodes of ${PRODUCTS[side].name}`;
  const workerData = { side, nodes, measures, trials };
  const thread = new Worker(new URL('./compare/lab-thread.js', import.meta.url), { workerData });
  thread.on('message', ({ measure, figures }) => {
    record(side, nodes, figures);
    if (side === 'ours' && figures.memory) record(side, nodes, { memoryOverBare: figures.memory });
    bar.increment({ step: `${what}: ${measure}` });
  });
  await once(thread, 'exit').catch((error) => failures.push(`${what}: ${error.message}`));
}

function record(side, nodes, figures) {
  samples.push(...Object.entries(figures).map(([row, value]) => ({ row, nodes, side, value })));
  save();
}
