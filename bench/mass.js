// How soon every survivor holds every lost host DEAD, when many of 24 real daemons vanish at once.
import { setTimeout as sleep } from 'node:timers/promises';
import { sample } from 'simple-statistics';
import { Cluster } from '../lab/cluster.js';
import { until } from '../lab/until.js';
import { describeMachine } from './kit/figures.js';
import { exitWithoutLab, withNetwork } from './kit/lab.js';
import { quickAndJson } from './kit/options.js';
import { withProgress } from './kit/progress.js';
import { repeat } from './kit/timing.js';
import { targetTable, timeResult } from './quorum/targets.js';

const NODES = 24;
const CASES = [
  { lost: 8, targetMs: 6500 },
  { lost: 21, targetMs: 13_000 },
];
const STEADY_MS = 12_000;

const { quick, json } = quickAndJson('bench:mass', 'one trial of each');
const trials = quick ? 1 : 5;
exitWithoutLab();

const results = await withProgress(CASES.length * trials, async (bar) => {
  const rows = [];
  for (const { lost, targetMs } of CASES) {
    bar.update({ step: `${lost} of ${NODES}` });
    const values = await repeat(trials, () =>
      withNetwork((network) => trial(network, lost)).finally(() => bar.increment()),
    );
    rows.push(timeResult(`${lost} of ${NODES} hosts lost, to DEAD everywhere`, values, targetMs));
  }
  return rows;
});
console.log(json ? JSON.stringify({ machine: describeMachine(), results }) : targetTable(results));

async function trial(network, count) {
  const cluster = new Cluster(network);
  await cluster.startAll(NODES);
  await cluster.untilWhole();
  await sleep(STEADY_MS);
  const ids = cluster.up.map(({ id }) => id);
  const lost = sample(ids, count, Math.random);
  cluster.record();
  // One rule for all, so that they vanish in the same instant.
  const startMs = Date.now();
  network.cut({ from: lost }, { to: lost });
  await Promise.all(lost.map((id) => network.host(id).killPrograms()));
  await until(() => lost.every((id) => cluster.allHold(id, 'DEAD')), 'every verdict');
  const deaths = cluster.changes({ status: 'DEAD' }).filter(({ by }) => !lost.includes(by));
  if (deaths.some(({ id }) => !lost.includes(id))) throw new Error('A survivor was declared DEAD');
  return Math.max(...deaths.map(({ time }) => time)) - startMs;
}
