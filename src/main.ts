import { runDaemon } from './cli/daemon.js';
import { configOption, type NodeFlags, newProgram, run } from './cli/program.js';

await run(
  newProgram('node dist/main.js', 'Run a forge-cluster node until SIGTERM or SIGINT.')
    .addOption(configOption())
    .action(({ config }: NodeFlags) => runDaemon(config)),
);
