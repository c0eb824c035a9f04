// How closely does the simulator agree with real daemons? Runs the same faults on both, and prints them side by side.
import { cpus, loadavg, release } from 'node:os';
import { SingleBar } from 'cli-progress';
import { InvalidArgumentError, program } from 'commander';
import { max, mean, median } from 'simple-statistics';
import table from 'text-table';
import { requireLab } from '../lab/requirements.js';
import { realStage, simulatedStage } from './agreement/stages.js';
import { MEASURES, runTrial, STEPS } from './agreement/trial.js';

const STAGES = { real: realStage, simulated: simulatedStage };

const atLeast = (min) => (text) => {
  if (/^\d+$/.test(text) && Number(text) >= min) return Number(text);
  throw new InvalidArgumentError(`Use a whole number, ${min} or more.`);
};

const {
  nodes: sizes,
  trials,
  json,
} = program
  .name('npm run bench:agreement --')
  .option('--nodes <sizes>', 'cluster sizes, with commas', (text) => text.split(',').map(atLeast(5)), [5, 16])
  .option('--trials <count>', 'for each size; one takes two to three minutes', atLeast(1), 3)
  .option('--json', 'print JSON, with every trial')
  .parse()
  .opts();

try {
  requireLab();
} catch (error) {
  program.error(error.message);
}

const format = '{bar} {percentage}% {step}';
const progress = new SingleBar({ format, noTTYOutput: true, notTTYSchedule: 15_000, linewrap: null });
progress.start(sizes.length * trials * Object.keys(STAGES).length * STEPS.length, 0, { step: 'starting' });
const results = [];
try {
  for (const nodes of sizes) {
    for (const kind of Object.keys(STAGES)) results.push({ nodes, kind, measures: await measure(nodes, kind) });
  }
} finally {
  progress.stop();
}

const machine = `${cpus().length} × ${cpus()[0].model}, Linux ${release()}, Node ${process.version}, load ${loadavg()[2]}`;
console.log(json ? JSON.stringify({ machine, trials, results }) : render());

async function measure(nodes, kind) {
  const runs = [];
  for (let trial = 1; trial <= trials; trial++) {
    const stage = await STAGES[kind](trial);
    const onStep = (name) => progress.increment({ step: `${nodes} ${kind} nodes, trial ${trial}: ${name}` });
    runs.push(await runTrial(stage, nodes, onStep).finally(stage.close));
  }
  return Object.fromEntries(
    Object.keys(MEASURES).map((name) => [
      name,
      summarise(
        name,
        runs.map((run) => run[name]),
      ),
    ]),
  );
}

/** The median of a rare event's rate would hide it, so only times take the median. */
function summarise(name, values) {
  return { typical: name.endsWith('Ms') ? median(values) : mean(values), worst: max(values), values };
}

function render() {
  const round = (value) => value.toLocaleString('en', { maximumFractionDigits: value < 100 ? 1 : 0 });
  const header = ['', ...results.map(({ nodes, kind }) => `${nodes} ${kind}`)];
  const rows = Object.entries(MEASURES).map(([name, label]) => [
    label,
    ...results.map(({ measures }) => `${round(measures[name].typical)} (${round(measures[name].worst)})`),
  ]);
  const note = `Median time or mean rate (and the worst) of ${trials} trials, on ${machine}.`;
  return `${table([header, ...rows], { align: ['l', ...results.map(() => 'r')] })}\n\n${note}`;
}
