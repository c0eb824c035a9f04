#!/usr/bin/env node
import { addClusterCommands } from './cli/cluster-commands.js';
import { addInspectCommands } from './cli/inspect-commands.js';
import { addNodeCommands } from './cli/node-commands.js';
import { newProgram, run, withExamples } from './cli/program.js';
import { addQuorumCommands } from './cli/quorum-commands.js';
import { addSimulateCommand } from './cli/simulate-command.js';

const program = newProgram('forge-cli', 'Run a forge-cluster node, or talk to one that is running.');
withExamples(program, 'agent --config node.json', 'node ls --watch', 'node cordon n2 --reason "new disks"');
addNodeCommands(program);
addClusterCommands(program);
addInspectCommands(program);
addQuorumCommands(program);
addSimulateCommand(program);

// A reader that has seen enough, such as `head`, ends a command. It does not end a node.
program.hook('preAction', (_, command) => {
  if (command.name() !== 'agent') process.stdout.on('error', () => process.exit());
});

await run(program);
