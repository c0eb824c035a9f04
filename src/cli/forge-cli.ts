import type { Command } from 'commander';
import { addClusterCommands } from './cluster-commands.js';
import { addInspectCommands } from './inspect-commands.js';
import { addLeaseCommands } from './lease-commands.js';
import { addMessageCommands } from './message-commands.js';
import { addNodeCommands } from './node-commands.js';
import { newProgram, withExamples } from './program.js';
import { addQuorumCommands } from './quorum-commands.js';
import { addShardCommands } from './shard-commands.js';
import { addSimulateCommand } from './simulate-command.js';

export function forgeCli(): Command {
  const program = newProgram('forge-cli', 'Run a forge-cluster node, or talk to one that is running.');
  withExamples(program, 'agent --config node.json', 'status', 'node ls --watch', 'node cordon n2 --reason "new disks"');
  addNodeCommands(program);
  addClusterCommands(program);
  addInspectCommands(program);
  addQuorumCommands(program);
  addLeaseCommands(program);
  addShardCommands(program);
  addMessageCommands(program);
  addSimulateCommand(program);
  return program;
}
