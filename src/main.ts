import './cli/no-debugger.js';
import type { NodeFlags } from './cli/program.js';

// Static imports would all be loaded before the first is run.
const [{ runDaemon }, { configOption, newProgram, run }] = await Promise.all([
  import('./cli/daemon.js'),
  import('./cli/program.js'),
]);

await run(
  newProgram('node dist/main.js', 'Run a forge-cluster node until SIGTERM or SIGINT.')
    .addOption(configOption())
    .action(({ config }: NodeFlags) => runDaemon(config)),
);
