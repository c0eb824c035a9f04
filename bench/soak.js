// Do memory, handles and threads stay flat while members come and go?
import { setTimeout as sleep } from 'node:timers/promises';
import { program } from 'commander';
import { linearRegression, max, median } from 'simple-statistics';
import { describeMachine, figure, plainTable } from './kit/figures.js';
import { exitWithoutLab, withNetwork } from './kit/lab.js';
import { atLeast } from './kit/options.js';
import { withProgress } from './kit/progress.js';
import { handles, residentMb, threads } from './kit/usage.js';
import { Churn, NODES } from './soak/churn.js';
import { soakTable } from './soak/table.js';

const TURN_MS = 10_000;
const GAUGES = { 'Resident memory (MB)': residentMb, 'Open handles': handles, Threads: threads };

const { minutes, json } = program
  .name('npm run bench:soak --')
  .option('--minutes <count>', 'how long the churn lasts', atLeast(1), 30)
  .option('--json', 'print JSON, with every sample')
  .parse()
  .opts();
exitWithoutLab();

const turns = (minutes * 60_000) / TURN_MS;
const { counts, samples } = await withProgress(turns, (bar) => withNetwork((network) => soak(network, bar)));
const results = Object.keys(GAUGES).map(trend);
const report = { machine: describeMachine(), minutes, nodes: NODES, counts, results, samples };
console.log(json ? JSON.stringify(report) : plainTable(soakTable(report)));

async function soak(network, bar) {
  const churn = new Churn(await network.addHost('soak'));
  await churn.begin();
  const startMs = performance.now();
  const samples = [];
  for (let turn = 0; turn < turns; turn++) {
    await Promise.all([churn.step(turn), sleep(TURN_MS)]);
    await churn.untilWhole();
    const readings = Object.entries(GAUGES).map(([name, read]) => [name, churn.longLived.map(({ pid }) => read(pid))]);
    samples.push({ minute: (performance.now() - startMs) / 60_000, ...Object.fromEntries(readings) });
    bar.increment({ step: `${figure(median(readings[0][1]))} MB` });
  }
  return { counts: churn.counts, samples };
}

function trend(name) {
  const third = Math.floor(samples.length / 3);
  const byNode = (part) => part[0][name].map((_, node) => median(part.map((sample) => sample[name][node])));
  const [first, last] = [byNode(samples.slice(0, third)), byNode(samples.slice(-third))];
  const perHour = (part) => 60 * linearRegression(part.map((sample) => [sample.minute, median(sample[name])])).m;
  const worstGrowthPercent = max(last.map((value, node) => 100 * (value / first[node] - 1)));
  return {
    name,
    firstThird: median(first),
    lastThird: median(last),
    slopePerHour: perHour(samples),
    lastThirdSlopePerHour: perHour(samples.slice(-third)),
    worstGrowthPercent,
  };
}
