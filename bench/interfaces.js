// How long does each feature take through each interface, at 5 and at 10,000 members, leases or shards?
import { program } from 'commander';
import { median } from 'simple-statistics';
import { DIMENSIONS, FEATURES } from './interfaces/features.js';
import { INTERFACES } from './interfaces/interfaces.js';
import { withScene } from './interfaces/scene.js';
import { interfacesTable } from './interfaces/table.js';
import { describeMachine, plainTable } from './kit/figures.js';
import { quickAndJson } from './kit/options.js';
import { withProgress } from './kit/progress.js';

/** Of the 10,000 leases that a quorum allows, these are left for the features that take one. */
const SPARE_LEASES = 10;

program.option('--only <pattern>', 'the features that match a regular expression', '');
const { quick, json, only } = quickAndJson('bench:interfaces', '100 in place of 10,000, and one run of what is slow');
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

const [size, runs] = quick ? [100, 1] : [10_000, 5];
const features = Object.entries(FEATURES).flatMap(([name, row]) => (name.match(only) ? { name, ...row } : []));
if (features.length === 0) program.error(`No feature matches. There are: ${Object.keys(FEATURES).join('; ')}.`);
const featuresIn = (scene) => features.filter(({ grows }) => scene === 'small' || grows.includes(scene));
const scenes = ['small', ...DIMENSIONS].filter((scene) => featuresIn(scene).length > 0);
const cells = [];
const problems = [];

await withProgress(scenes.flatMap(featuresIn).length, async (bar) => {
  for (const name of scenes) {
    const sizeOf = (dimension) => (dimension === name ? size - (name === 'leases' ? SPARE_LEASES : 0) : 5);
    const sizes = Object.fromEntries(DIMENSIONS.map((dimension) => [dimension, sizeOf(dimension)]));
    await withScene(sizes, (scene) => timeAll(name, scene, bar)).catch(({ message }) =>
      problems.push(`the scene "${name}". ${message}`),
    );
  }
});
const report = { machine: describeMachine(), size, cells, problems };
console.log(json ? JSON.stringify(report) : plainTable(interfacesTable(report)));
if (problems.length > 0 || cells.some(({ failure }) => failure)) process.exitCode = 1;

async function timeAll(name, scene, bar) {
  for (const feature of featuresIn(name)) {
    bar.increment({ step: `${name}: ${feature.name}` });
    for (const [through, time] of Object.entries(INTERFACES)) {
      const cell = { feature: feature.name, through, scene: name };
      try {
        const timesMs = await time(scene, feature, runs);
        if (timesMs) cells.push({ ...cell, ms: median(timesMs), firstMs: timesMs[0], runs: timesMs.length });
      } catch ({ message }) {
        cells.push({ ...cell, failure: message });
      }
    }
  }
  const problem = await scene.problem();
  if (problem) throw new Error(`It did not stay whole. ${problem}`);
}
