#!/usr/bin/env node
import { forgeCli } from './cli/forge-cli.js';
import { run } from './cli/program.js';

const program = forgeCli();

// A reader that has seen enough, such as `head`, ends a command. It does not end a node.
program.hook('preAction', (_, command) => {
  if (command.name() !== 'agent') process.stdout.on('error', () => process.exit());
});

await run(program);
