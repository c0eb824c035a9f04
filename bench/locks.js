// One job among three replicas, beside redis-semaphore and PostgreSQL's advisory locks: how long has it two owners, or none?
import { program } from 'commander';
import { POSTGRES_TOOLS } from '../lab/postgres.js';
import { describeMachine, plainTable } from './kit/figures.js';
import { exitWithoutLab } from './kit/lab.js';
import { listOf, oneOf, quickAndJson } from './kit/options.js';
import { withProgress } from './kit/progress.js';
import { FAULTS, runTrial } from './locks/faults.js';
import { Replicas } from './locks/replicas.js';
import { SIDES } from './locks/sides.js';
import { locksTable } from './locks/table.js';

const ALL = Object.keys(SIDES);
program.option('--sides <names>', 'rows, with commas', listOf(oneOf(ALL)), ALL);
const { quick, json, sides } = quickAndJson('bench:locks', 'one trial of each fault');
exitWithoutLab({ ...POSTGRES_TOOLS, 'redis-server': 'redis-server' });
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

const trials = quick ? 1 : 5;
const faults = Object.keys(FAULTS);
const results = sides.map((side) => ({
  side,
  label: SIDES[side].label,
  faults: Object.fromEntries(faults.map((fault) => [fault, []])),
}));

await withProgress(sides.length * trials * faults.length, async (bar) => {
  for (const result of results.filter(({ side }) => !SIDES[side].isVariant)) {
    bar.update({ step: `${result.side}: lock and unlock` });
    const timer = await Replicas.run(SIDES[result.side], (replicas) =>
      replicas.start({ timeForMs: quick ? 300 : 2000 }),
    );
    result.pairMs = timer.pairMs;
  }
  await withEverySide([], (labs) =>
    Promise.all(labs.map((replicas, index) => runFaults(replicas, results[index], bar))),
  );
});
const report = { machine: describeMachine(), trials, results };
console.log(json ? JSON.stringify(report) : plainTable(locksTable(report)));

/** Sets the labs up one after another, so that none starves another's first trial. */
function withEverySide(labs, work) {
  if (labs.length === sides.length) return work(labs);
  return Replicas.run(SIDES[sides[labs.length]], (replicas) => withEverySide([...labs, replicas], work));
}

/** A side that fails is told of, and the others go on. */
async function runFaults(replicas, result, bar) {
  try {
    for (let trial = 0; trial < trials; trial++) {
      for (const fault of faults) {
        result.faults[fault].push(await runTrial(replicas, fault, SIDES[result.side], (trial + 0.5) / trials));
        bar.increment({ step: `${result.side}: ${fault}` });
      }
    }
  } catch (error) {
    result.failure = error.message;
    process.exitCode = 1;
  }
  // Or a side that is done would go on stepping, for nobody.
  for (const replica of [...replicas.all]) await replicas.end(replica, 'SIGKILL');
}
