// forge-cluster beside Serf, etcd, ZooKeeper and Node's own floor, in one run, each with its default settings.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { Worker } from 'node:worker_threads';
import { Option, program } from 'commander';
import { SERF_TOOLS } from '../lab/serf.js';
import { FIXED } from './compare/fixed.js';
import { ALONE, TOGETHER } from './compare/membership.js';
import { bareMemoryMb } from './compare/processes.js';
import { PRODUCTS } from './compare/products.js';
import { rowsOf } from './compare/rows.js';
import { compareTable } from './compare/table.js';
import { describeMachine, plainTable } from './kit/figures.js';
import { exitWithoutLab, exitWithoutTools } from './kit/lab.js';
import { atLeast, listOf, oneOf } from './kit/options.js';
import { withProgress } from './kit/progress.js';

const MEASURES = Object.keys({ ...FIXED, ...ALONE, ...TOGETHER });

const {
  nodes: sizes,
  trials,
  only,
  json,
  out,
} = program
  .name('npm run bench --')
  .description('The full run takes about 35 minutes, and needs an otherwise idle machine.')
  .option('--nodes <sizes>', 'cluster sizes, with commas', listOf(atLeast(5)), [5, 16, 32])
  .option('--trials <count>', 'for each row', atLeast(1), 5)
  .option('--only <measures>', 'with commas', listOf(oneOf(MEASURES)), MEASURES)
  .addOption(new Option('--quick', 'one trial on 5 nodes, in under ten minutes').implies({ nodes: [5], trials: 1 }))
  .option('--json', 'print JSON, with every trial')
  .option('--out <file>', 'keep that JSON in a file, from the first trial on')
  .parse()
  .opts();
const chosen = (measures) => Object.keys(measures).filter((name) => only.includes(name));
const trialsOf = (name) => Math.ceil(trials * FIXED[name].trialsTimes);
const besideSerf = chosen({ ...ALONE, ...TOGETHER });
const tools = Object.assign(
  { 'dpkg-query': 'dpkg' },
  besideSerf.length > 0 && SERF_TOOLS,
  ...chosen(FIXED).map((name) => FIXED[name].tools),
);
if (besideSerf.length > 0 || chosen(FIXED).some((name) => FIXED[name].needsLab)) exitWithoutLab(tools);
else exitWithoutTools(tools);
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

// `serf version` is not kept up to date in Debian's build.
const versions = ['serf', 'etcd-server', 'zookeeper']
  .filter((name) => Object.values(tools).includes(name))
  .map((name) => `${name} ${execFileSync('dpkg-query', ['--show', '--showformat', `\${Version}`, name])}`)
  .join(', ');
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

const fixedTrials = chosen(FIXED).reduce((total, name) => total + trialsOf(name), 0);
await withProgress(fixedTrials + 2 * trials * sizes.length * besideSerf.length, runAll);
save();
console.log(json ? JSON.stringify(results()) : plainTable(compareTable(results())));
if (failures.length > 0) program.error(failures.join('\n'));

async function runAll(bar) {
  for (const name of chosen(FIXED)) {
    const { run, nodes } = FIXED[name];
    const report = (side, figures) => {
      record(side, nodes, figures);
      if (side === 'ours') bar.increment();
    };
    bar.update({ step: name });
    await run(trialsOf(name), report).catch((error) => failures.push(`${name}: ${error.message}`));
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
