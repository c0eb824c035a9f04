// The quorum's targets that have no rival in `npm run bench`, on three real voters with default timings.
import { describeMachine } from './kit/figures.js';
import { quickAndJson } from './kit/options.js';
import { withProgress } from './kit/progress.js';
import { repeat } from './kit/timing.js';
import { isJobLostInRestart } from './quorum/lease-run.js';
import { footprints, handoverGapMs, killedHolderExcessMs } from './quorum/measures.js';
import { targetTable, timeResult } from './quorum/targets.js';
import { Voters } from './quorum/voters.js';

const FULL = { faults: 15, grants: 100_000 };
const QUICK = { faults: 3, grants: 10_000 };
/** How much a footprint may grow after the first fifth of the grants, and still count as flat. */
const FLAT_PERCENT = 20;

const { quick, json } = quickAndJson('bench:quorum', 'fewer trials, and a tenth of the grants');
const plan = quick ? QUICK : FULL;
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

const results = await withProgress(3 * plan.faults + 10, async (bar) => [
  await time(bar, 'SIGTERM of the leader, longest gap', handoverGapMs, plan.faults, 120),
  await time(bar, 'kill -9 of a holder, to a rival, less the ttl', killedHolderExcessMs, plan.faults, 300),
  await restarts(bar),
  ...(await weigh(bar)),
]);
console.log(json ? JSON.stringify({ machine: describeMachine(), plan, results }) : targetTable(results));

async function time(bar, name, measure, trials, limit) {
  bar.update({ step: name });
  const values = await Voters.run((voters) => repeat(trials, () => measure(voters).finally(() => bar.increment())));
  return timeResult(name, values, limit);
}

async function restarts(bar) {
  const name = 'jobs lost in a restart of their daemon';
  let trial = 0;
  bar.update({ step: name });
  const values = await Voters.run((voters) =>
    repeat(plan.faults, () => isJobLostInRestart(voters, trial++).finally(() => bar.increment())),
  );
  return { name, value: values.filter(Boolean).length, limit: 0, unit: '', note: `of ${values.length}`, values };
}

async function weigh(bar) {
  bar.update({ step: `${plan.grants} grants` });
  const { samples, grantsPerSecond } = await Voters.run((voters) =>
    footprints(voters, plan.grants, () => bar.increment()),
  );
  return ['disk', 'memory'].map((what) => {
    const values = samples.map((sample) => sample[`${what}Mb`]);
    const [early, last] = [values[1], values.at(-1)];
    const name = `${what} growth, from ${samples[1].grants} to ${plan.grants} grants`;
    const note = `${early.toFixed(1)} to ${last.toFixed(1)} MB, at ${Math.round(grantsPerSecond)} grants/s`;
    return { name, value: 100 * (last / early - 1), limit: FLAT_PERCENT, unit: '%', note, values };
  });
}
