// The quorum's targets, on three real voters with default timings.
import { cpus, loadavg, release } from 'node:os';
import { SingleBar } from 'cli-progress';
import { program } from 'commander';
import { max, median } from 'simple-statistics';
import table from 'text-table';
import {
  failoverMs,
  footprints,
  handoverGapMs,
  holdMany,
  killedHolderExcessMs,
  releaseToRivalMs,
} from './quorum/measures.js';
import { Voters } from './quorum/voters.js';

const FULL = { faults: 15, releases: 100, grants: 100_000, holdMs: 30_000 };
const QUICK = { faults: 3, releases: 20, grants: 10_000, holdMs: 6000 };
const HELD = 1000;
/** How much a footprint may grow after the first fifth of the grants, and still count as flat. */
const FLAT_PERCENT = 20;

const { quick, json } = program
  .name('npm run bench:quorum --')
  .option('--quick', 'fewer trials, and a tenth of the grants')
  .option('--json', 'print JSON, with every trial')
  .parse()
  .opts();
const plan = quick ? QUICK : FULL;

for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));
const progress = new SingleBar({
  format: '{bar} {percentage}% {step}',
  noTTYOutput: true,
  notTTYSchedule: 10_000,
  linewrap: null,
});
progress.start(3 * plan.faults + plan.releases + 10 + 1, 0, { step: 'starting' });
const results = [];
try {
  await time('kill -9 of the leader, to a grant', failoverMs, plan.faults, 1200);
  await time('SIGTERM of the leader, longest gap', handoverGapMs, plan.faults, 120);
  await time('release, to a waiting rival', releaseToRivalMs, plan.releases, 50);
  await time('kill -9 of a holder, to a rival, less the ttl', killedHolderExcessMs, plan.faults, 300);
  await weigh();
  await hold();
} finally {
  progress.stop();
}

const machine = `${cpus().length} × ${cpus()[0].model}, kernel ${release()}, Node ${process.version}, load ${loadavg()[1]}`;
console.log(json ? JSON.stringify({ machine, plan, results }) : render());

async function time(name, measure, trials, limit) {
  const values = [];
  progress.update({ step: name });
  await Voters.run(async (voters) => {
    while (values.length < trials) {
      values.push(await measure(voters));
      progress.increment();
    }
  });
  const note = `median of ${trials}, worst ${Math.round(max(values))} ms`;
  results.push({ name, value: median(values), limit, unit: ' ms', note, values });
}

async function weigh() {
  progress.update({ step: `${plan.grants} grants` });
  const { samples, grantsPerSecond } = await Voters.run((voters) =>
    footprints(voters, plan.grants, () => progress.increment()),
  );
  for (const what of ['disk', 'memory']) {
    const values = samples.map((sample) => sample[`${what}Mb`]);
    const [early, last] = [values[1], values.at(-1)];
    const name = `${what} growth, from ${samples[1].grants} to ${plan.grants} grants`;
    const note = `${early.toFixed(1)} to ${last.toFixed(1)} MB, at ${Math.round(grantsPerSecond)} grants/s`;
    results.push({ name, value: 100 * (last / early - 1), limit: FLAT_PERCENT, unit: '%', note, values });
  }
}

async function hold() {
  progress.update({ step: `${HELD} held leases` });
  const { elections, lost } = await Voters.run((voters) => holdMany(voters, HELD, plan.holdMs));
  const note = `in ${plan.holdMs / 1000} s, ${lost} leases lost`;
  results.push({ name: `elections under ${HELD} held leases`, value: elections, limit: 0, unit: '', note, lost });
  progress.increment();
}

function render() {
  const rows = results.map(({ name, value, limit, unit, note }) => [
    name,
    `${Math.round(value)}${unit}`,
    `${limit}${unit}`,
    value <= limit ? 'met' : 'MISSED',
    note,
  ]);
  return `${table([['', 'result', 'at most', '', ''], ...rows], { align: ['l', 'r', 'r'] })}\n\n${machine}`;
}
