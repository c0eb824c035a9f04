// How closely does the simulator agree with real daemons? Runs the same faults on both, and prints them side by side.
import { program } from 'commander';
import { max, mean, median } from 'simple-statistics';
import { realStage, simulatedStage } from './agreement/stages.js';
import { MEASURES, runTrial, STEPS } from './agreement/trial.js';
import { describeMachine, figure, plainTable } from './kit/figures.js';
import { exitWithoutLab } from './kit/lab.js';
import { atLeast, listOf } from './kit/options.js';
import { withProgress } from './kit/progress.js';

const STAGES = { real: realStage, simulated: simulatedStage };

const {
  nodes: sizes,
  trials,
  json,
} = program
  .name('npm run bench:agreement --')
  .option('--nodes <sizes>', 'cluster sizes, with commas', listOf(atLeast(5)), [5, 16])
  .option('--trials <count>', 'for each size; one takes two to three minutes', atLeast(1), 3)
  .option('--json', 'print JSON, with every trial')
  .parse()
  .opts();

exitWithoutLab();

const results = [];
await withProgress(sizes.length * trials * Object.keys(STAGES).length * STEPS.length, async (bar) => {
  for (const nodes of sizes) {
    for (const kind of Object.keys(STAGES)) results.push({ nodes, kind, measures: await measure(nodes, kind, bar) });
  }
});

const machine = describeMachine();
console.log(json ? JSON.stringify({ machine, trials, results }) : render());

async function measure(nodes, kind, bar) {
  const runs = [];
  for (let trial = 1; trial <= trials; trial++) {
    const stage = await STAGES[kind](trial);
    const onStep = (name) => bar.increment({ step: `${nodes} ${kind} nodes, trial ${trial}: ${name}` });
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
  const header = ['', ...results.map(({ nodes, kind }) => `${nodes} ${kind}`)];
  const rows = Object.entries(MEASURES).map(([name, label]) => [
    label,
    ...results.map(({ measures }) => `${figure(measures[name].typical)} (${figure(measures[name].worst)})`),
  ]);
  const note = `Median time or mean rate (and the worst) of ${trials} trials, on ${machine}.`;
  return plainTable({ cells: [header, ...rows], align: ['l', ...results.map(() => 'r')], note });
}
