import { type Command, InvalidArgumentError, Option } from 'commander';
import type { ChaosName } from '../sim/chaos/catalogue.js';
import { withExamples } from './program.js';
import type { SimulateFlags } from './simulate.js';

const EXPERIMENTS = ['idle', 'change', 'crash', 'silent', 'pause', 'partition', 'mass', 'survivor'] as const;
/** Named again, so that no other command loads the simulator. */
const CHAOS: Record<ChaosName, true> = {
  chaos: true,
  'quorum-chaos': true,
  'store-chaos': true,
  'work-chaos': true,
  'message-chaos': true,
};
const SCENARIOS = ['overview', ...EXPERIMENTS, ...Object.keys(CHAOS)];

export function addSimulateCommand(program: Command): void {
  const command = program
    .command('simulate')
    .description('see what your settings do, on a virtual clock and network')
    .addOption(
      new Option('--scenario <name>', 'what to try; the chaos ones check a random mix of faults')
        .choices(SCENARIOS)
        .default('overview'),
    )
    .option('--nodes <count>', 'the size of the cluster', within(2, 2000), 16)
    .option('--seed <number>', 'the same seed gives the same run', within(0, 2 ** 31 - 1), 1)
    .option('--loss <share>', 'packets lost, as 10% or 0.1', share, 0)
    .option('--delay <ms>', 'one-way delay', within(0, 2000, false), 0.5)
    .option('--jitter <ms>', 'up to this much more or less (default: half the delay)', within(0, 2000, false))
    .option('--trials <count>', 'how often each fault is tried', within(1, 1000), 5)
    .option('--seconds <count>', 'how long the idle cluster is watched', within(1, 86_400), 60)
    .option('-c, --config <file>', 'take the timings from this file, in place of the defaults')
    .option('--seeds <count>', 'chaos: how many seeds to run, from --seed on', within(1, 1_000_000), 1)
    .option('--trace', 'chaos: print every fault and event of one seed')
    .option('--json', 'print JSON')
    .action(async (flags: SimulateFlags) => {
      const isGiven = (name: string): boolean => command.getOptionValueSource(name) === 'cli';
      await (await import('./simulate.js')).simulate(flags, Object.keys(flags).filter(isGiven));
    });
  withExamples(
    command,
    'simulate --nodes 100 --loss 10% --config node.json',
    'simulate --scenario partition --delay 75',
    'simulate --scenario chaos --seeds 1000',
  );
}

function within(min: number, max: number, isWhole = true): (text: string) => number {
  return (text) => {
    const value = text.trim() === '' ? Number.NaN : Number(text);
    if (value >= min && value <= max && (!isWhole || Number.isInteger(value))) return value;
    throw new InvalidArgumentError(`Use a ${isWhole ? 'whole ' : ''}number from ${min} to ${max}.`);
  };
}

function share(text: string): number {
  const value = text.endsWith('%') ? Number(text.slice(0, -1)) / 100 : Number(text);
  if (value >= 0 && value <= 0.9) return value;
  throw new InvalidArgumentError('Use 0% to 90%, or a fraction such as 0.1.');
}
