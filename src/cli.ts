#!/usr/bin/env node
import './cli/no-debugger.js';

// Static imports would all be loaded before the one above is run.
const [{ forgeCli }, { run }] = await Promise.all([import('./cli/forge-cli.js'), import('./cli/program.js')]);
const program = forgeCli();

// A reader that has seen enough, such as `head`, ends a command. It does not end a node.
const end = (): never => process.exit();
process.stdout.on('error', end);
program.hook('preAction', (_, command) => {
  if (command.name() === 'agent') process.stdout.off('error', end);
});

await run(program);
