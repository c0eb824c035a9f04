// Do memory, handles and threads stay flat under load, while members come and go?
import { setTimeout as sleep } from 'node:timers/promises';
import { program } from 'commander';
import { linearRegression, max, median } from 'simple-statistics';
import { describeMachine, figure, plainTable } from './kit/figures.js';
import { exitWithoutLab, withNetwork } from './kit/lab.js';
import { atLeast } from './kit/options.js';
import { withProgress } from './kit/progress.js';
import { handles, residentMb, threads } from './kit/usage.js';
import { Churn, NODES } from './soak/churn.js';
import { Load } from './soak/load.js';
import { soakTable } from './soak/table.js';

const TURN_MS = 10_000;
const GAUGES = { 'memory (MB)': residentMb, handles, threads };

const { minutes, json } = program
  .name('npm run bench:soak --')
  .option('--minutes <count>', 'how long the churn lasts', atLeast(1), 60)
  .option('--json', 'print JSON, with every sample, and the table on standard error')
  .parse()
  .opts();
exitWithoutLab();

const load = new Load();
const samples = [];
const { churn, failure } = await withProgress(minutes * 60, (bar) => withNetwork((network) => soak(network, bar)));
const results = samples.length < 3 ? [] : Object.keys(samples[0].readings).map(trend);
const report = {
  ...{ machine: describeMachine(), minutes: samples.at(-1)?.minute ?? 0, nodes: NODES, failure: failure?.message },
  ...{ counts: churn.counts, sent: load.sent, load: load.counts, warnings: load.warnings, results, samples },
};
console[json ? 'error' : 'log'](plainTable(soakTable(report)));
if (json) console.log(JSON.stringify(report));
if (failure) {
  console.error('\nThe run FAILED, and the figures end there.', failure);
  process.exitCode = 1;
}

/** A failure ends the run, but what was measured until then is still told. */
async function soak(network, bar) {
  const churn = new Churn(await network.addHost('soak'), load);
  await churn.begin();
  // What was sent before every process was up does not count.
  await sleep(2000);
  load.counts = {};
  const startMs = performance.now();
  const minute = () => (performance.now() - startMs) / 60_000;
  try {
    for (let turn = 0; minute() < minutes; turn++) {
      await Promise.all([churn.step(turn), sleep(TURN_MS)]);
      await churn.untilWhole();
      load.requireFlowing();
      samples.push({ minute: minute(), readings: read(churn.longLived) });
      const megabytes = Object.entries(samples.at(-1).readings).filter(([name]) => name.includes('memory'));
      const memory = megabytes.map(([, values]) => figure(median(values))).join(', ');
      const sent = load.sent.map(({ made, failed }) => `${failed}/${made}`).join(', ');
      bar.update(60 * minute(), { step: `${memory} MB; failed ${sent}` });
    }
    return { churn };
  } catch (failure) {
    return { churn, failure };
  }
}

function read(processesByKind) {
  const readings = Object.entries(processesByKind).flatMap(([kind, processes]) =>
    Object.entries(GAUGES).map(([name, gauge]) => [`${kind}: ${name}`, processes.map(({ pid }) => gauge(pid))]),
  );
  return Object.fromEntries(readings);
}

function trend(name) {
  const series = samples.map(({ minute, readings }) => ({ minute, values: readings[name] }));
  const third = Math.floor(series.length / 3);
  const byProcess = (part) => part[0].values.map((_, index) => median(part.map(({ values }) => values[index])));
  const [first, middle, last] = [series.slice(0, third), series.slice(third, -third), series.slice(-third)].map(
    byProcess,
  );
  const perHour = (part) => 60 * linearRegression(part.map(({ minute, values }) => [minute, median(values)])).m;
  return {
    name,
    firstThird: median(first),
    middleThird: median(middle),
    lastThird: median(last),
    slopePerHour: perHour(series),
    lastThirdSlopePerHour: perHour(series.slice(-third)),
    worstGrowthPercent: max(last.map((value, index) => 100 * (value / first[index] - 1))),
  };
}
