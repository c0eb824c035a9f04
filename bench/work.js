// How long shards are without an owner, and how often they move: 256 of them on four real processes, with default settings.
import { Option, program } from 'commander';
import { sum } from 'simple-statistics';
import { POSTGRES_TOOLS, Postgres } from '../lab/postgres.js';
import { describeMachine } from './kit/figures.js';
import { exitWithoutTools } from './kit/lab.js';
import { quickAndJson } from './kit/options.js';
import { withProgress } from './kit/progress.js';
import { targetTable, timeResult } from './quorum/targets.js';
import { crashes, plannedMoves, rollouts } from './work/measures.js';
import { simulatedLoss } from './work/simulated.js';

const MEASURES = { planned: plannedMoves, crashes, rollouts, simulated };

program
  .option('--postgres', 'keep the quorum in PostgreSQL, and not on three of the processes')
  .addOption(new Option('--only <measure>', 'one part').choices(Object.keys(MEASURES)));
const { quick, json, postgres, only } = quickAndJson('bench:work', 'one trial of each');
if (postgres) exitWithoutTools(POSTGRES_TOOLS);
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

const server = postgres && (await new Postgres().start());
const quorum = server ? { postgres: server.url } : { voters: ['n1', 'n2', 'n3'] };
const names = only ? [only] : Object.keys(MEASURES).filter((name) => !server || name !== 'simulated');
const results = [];
try {
  await withProgress(names.length, async (bar) => {
    for (const name of names) {
      bar.update({ step: name });
      results.push(...(await MEASURES[name](quorum, quick ? 1 : 5)));
      bar.increment();
    }
  });
} finally {
  await server?.close();
}
console.log(json ? JSON.stringify({ machine: describeMachine(), results }) : targetTable(results));

function simulated(_, trials) {
  const losses = Array.from({ length: trials }, (_, seed) => simulatedLoss({ members: 100, count: 16_384, seed }));
  const times = losses.map(({ settledMs }) => settledMs);
  const value = sum(losses.map(({ othersMoved }) => othersMoved));
  return [
    timeResult('simulated: 16,384 shards on 100, a loss to settled', times, 6000),
    { name: 'simulated: others’ shards that moved', value, limit: 0, unit: '', note: `in ${trials} losses` },
  ];
}
