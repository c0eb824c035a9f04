import { Presets, SingleBar } from 'cli-progress';
import { resolveConfig } from '../config/config.js';
import { readSource } from '../config/source.js';
import { ForgeError } from '../protocol/core/errors.js';
import { DEFAULT_SETTINGS } from '../protocol/membership/view/settings.js';
import { CHAOS, type ChaosName, replayCommand } from '../sim/chaos/catalogue.js';
import type { ExperimentName } from '../sim/experiments.js';
import { type Progress, runPlan, runSeeds } from '../sim/pool.js';
import { show } from './output.js';
import { table } from './table.js';

const OVERVIEW: readonly ExperimentName[] = ['idle', 'change', 'crash', 'silent', 'pause'];
const COMMON_FLAGS = ['scenario', 'seed', 'json'];
const CHAOS_FLAGS = ['seeds', 'trace'];

const TITLES: Record<string, string> = {
  formedMs: 'All start at once, until whole',
  packetsPerNodeSecond: 'Idle: packets sent per node per second',
  bytesPerNodeSecond: 'Idle: bytes sent per node per second',
  falseSuspicionsPerNodeHour: 'Idle: false suspicions per node-hour',
  falseDeaths: 'Idle: healthy nodes declared DEAD',
  changeMs: 'Tag change, until on every node',
  crashDeadMs: 'Crash, until DEAD everywhere',
  silentSuspectMs: 'Silent host loss, until SUSPECT everywhere',
  silentDeadMs: 'Silent host loss, until DEAD everywhere',
  pauseClearedMs: '3 s pause, from waking until ALIVE everywhere',
  pauseDeaths: '3 s pause: nodes declared DEAD',
  thirdDeadMs: 'A third of the hosts lost, until all are DEAD everywhere',
  allDeadMs: 'All hosts but one lost, until all are DEAD there',
  healedMs: 'Healed partition, until whole',
  ownSideDeaths: 'Partition: nodes declared DEAD by their own side',
};

export interface SimulateFlags {
  readonly scenario: 'overview' | ExperimentName | ChaosName;
  readonly nodes: number;
  readonly seed: number;
  readonly seeds: number;
  readonly trials: number;
  readonly seconds: number;
  readonly loss: number;
  readonly delay: number;
  readonly jitter?: number;
  readonly config?: string;
  readonly trace?: boolean;
  readonly json?: boolean;
}

/** `null`: it never happened. */
interface Summary {
  readonly median: number | null;
  readonly worst: number | null;
  readonly trials: number;
}

export async function simulate(flags: SimulateFlags, givenFlags: readonly string[]): Promise<void> {
  const isChaos = flags.scenario in CHAOS;
  const misplaced = givenFlags.find((name) => !COMMON_FLAGS.includes(name) && CHAOS_FLAGS.includes(name) !== isChaos);
  if (misplaced) {
    const why = isChaos ? ', where the seed picks the cluster and its faults' : '';
    throw new ForgeError(
      'INVALID_ARGUMENT',
      `--${misplaced} does not apply to --scenario ${flags.scenario}${why}. Leave it out.`,
    );
  }
  if (flags.trace && flags.seeds > 1)
    throw new ForgeError('INVALID_ARGUMENT', '--trace shows one seed. Leave out --seeds.');
  await (isChaos ? checkSeeds(flags.scenario as ChaosName, flags) : measureCluster(flags));
}

async function measureCluster(flags: SimulateFlags): Promise<void> {
  const { scenario, nodes, seed, trials, loss, delay: delayMs, jitter: jitterMs = delayMs / 2 } = flags;
  const settings = flags.config ? resolveConfig(readSource(flags.config)).membership : DEFAULT_SETTINGS;
  const experiments = scenario === 'overview' ? OVERVIEW : [scenario as ExperimentName];
  const linkProfile = { loss, delayMs, jitterMs };
  const plan = { nodes, seed, trials, idleMs: flags.seconds * 1000, linkProfile, settings, experiments };
  const samples = await withProgress((onProgress) => runPlan(plan, onProgress));
  const results = Object.fromEntries(Object.entries(samples).map(([name, values]) => [name, summarise(values)]));

  show(flags, { scenario, nodes, seed, ...linkProfile, results }, () => {
    const rows = table(Object.entries(results), [
      { title: 'MEASURE', text: ([name]) => TITLES[name] ?? name },
      { title: 'MEDIAN', isNumber: true, text: ([name, { median }]) => figure(name, median) },
      { title: 'WORST', isNumber: true, text: ([name, { worst, trials }]) => (trials > 1 ? figure(name, worst) : '') },
    ]);
    return `${nodes} nodes, ${+(loss * 100).toFixed(2)}% loss, ${delayMs} ± ${jitterMs} ms each way, seed ${seed}\n\n${rows}`;
  });
}

function summarise(values: readonly number[]): Summary {
  const sorted = values.toSorted((a, b) => a - b).map((value) => (Number.isFinite(value) ? +value.toFixed(3) : null));
  return { median: sorted[sorted.length >> 1] ?? null, worst: sorted.at(-1) ?? null, trials: sorted.length };
}

function figure(name: string, value: number | null): string {
  if (value === null) return 'never';
  return name.endsWith('Ms') ? `${(value / 1000).toFixed(3)} s` : String(+value.toFixed(value < 100 ? 1 : 0));
}

async function checkSeeds(name: ChaosName, flags: SimulateFlags): Promise<void> {
  const results = await withProgress((onProgress) =>
    runSeeds(name, flags.seed, flags.seeds, flags.trace === true, onProgress),
  );
  const failures = results.flatMap(({ seed, violation }) =>
    violation ? { seed, violation, replay: replayCommand(name, seed) } : [],
  );
  const faults = results.reduce((sum, result) => sum + result.faults, 0);
  const { trace, traceHash } = (results.length === 1 && results[0]) || {};
  show(flags, { scenario: name, seeds: results.length, faults, failures, traceHash, trace }, () =>
    [
      ...(trace ?? []),
      ...failures.map(({ seed, violation, replay }) => `Seed ${seed} failed. ${violation}\n  Replay: ${replay}`),
      `${results.length - failures.length} of ${results.length} seeds passed, with ${faults} faults${traceHash ? `, trace ${traceHash}` : ''}.`,
    ].join('\n'),
  );
  if (failures.length > 0) process.exitCode = 1;
}

/** Runs work under a progress bar on standard error. Off a terminal there is none. */
async function withProgress<Result>(work: (onProgress: Progress) => Promise<Result>): Promise<Result> {
  const format = '{bar} {value}/{total}, {duration_formatted}';
  const bar = new SingleBar({ format, clearOnComplete: true, linewrap: true }, Presets.shades_classic);
  bar.start(1, 0);
  try {
    return await work((done, total) => {
      bar.setTotal(total);
      bar.update(done);
    });
  } finally {
    bar.stop();
  }
}
