import type { Command } from 'commander';
import type { NodeEvent } from '../api/service.js';
import { printable } from '../protocol/core/text.js';
import type { InitFlags } from './init.js';
import { notesText, statusText, tagsText } from './member-text.js';
import { paint, show } from './output.js';
import { configOption, type NodeFlags, nodeCommand, withExamples, withNode } from './program.js';

export function addClusterCommands(program: Command): void {
  nodeCommand(
    program,
    'init',
    'write a commented config file with a fresh key',
    'init',
    'init --id n1 --bind 10.0.0.1:7946 --seed 10.0.0.2',
  )
    .option('--id <id>', 'this node’s name (default: the host name)')
    .option('--bind <addr>', 'where it listens (default: 127.0.0.1:7946)')
    .option('--advertise <addr>', 'where peers dial it, if not there')
    .option('--seed <addr...>', 'nodes to join through')
    .action(async (flags: NodeFlags & InitFlags) => {
      (await import('./init.js')).writeConfig(flags);
      show(flags, { config: flags.config }, ({ config }) => {
        const advice = flags.seed
          ? 'Put its seeds’ key in its place, or remove "keys" if they set none'
          : 'Every other node needs it too';
        return printable(
          `Wrote ${config}, with a new key. ${advice}. Start the node with "forge-cli agent --config ${config}".`,
        );
      });
    });

  withExamples(program.command('agent').description('run a node until SIGTERM or SIGINT'), 'agent --config node.json')
    .addOption(configOption())
    .action(async ({ config }: NodeFlags) => (await import('./daemon.js')).runDaemon(config));

  nodeCommand(
    program,
    'join <addr...>',
    'join the cluster that these nodes are in',
    'join 10.0.0.1:7946 10.0.0.2',
  ).action(async (addrs: string[], flags: NodeFlags) => {
    const result = await withNode(flags, (node) => node.call('join', { addrs }));
    show(flags, result, ({ reached, problems }) =>
      [`Joined through ${reached.join(', ')}.`, ...problems.map((problem) => `But ${problem}.`)]
        .map(printable)
        .join('\n'),
    );
  });

  nodeCommand(program, 'leave', 'stop the node for good', 'leave --config n2.json').action(async (flags: NodeFlags) => {
    await withNode(flags, (node) => node.call('leave'));
    show(flags, { left: true }, () => 'The node has left the cluster and stopped.');
  });

  nodeCommand(program, 'events', 'print each event as it happens', 'events --json').action((flags: NodeFlags) =>
    withNode(flags, async (node) => {
      for await (const event of node.events()) show(flags, event, eventLine);
    }),
  );

  nodeCommand(program, 'reload', 'read the keys, tags, seeds and log level again', 'reload').action(
    async (flags: NodeFlags) => {
      show(flags, await withNode(flags, (node) => node.call('reload')), ({ changed, needRestart }) => {
        const pending = needRestart.length > 0 ? ` Only a restart changes: ${needRestart.join(', ')}.` : '';
        return `Reloaded. Changed: ${changed.join(', ') || 'nothing'}.${pending}`;
      });
    },
  );

  withExamples(program.command('repl').description('look inside the live membership actor'), 'repl')
    .addOption(configOption())
    .action((flags: NodeFlags) => withNode(flags, async (node) => (await import('./repl.js')).runRepl(node)));

  withExamples(program.command('keygen').description('print a new cluster key'), 'keygen > cluster.key')
    .option('--json', 'print JSON')
    .action(async (flags: NodeFlags) => {
      const { generateKey } = await import('../wire/keys.js');
      show(flags, { key: generateKey() }, ({ key }) => key);
    });
}

function eventLine(event: NodeEvent): string {
  return `${paint('dim', new Date().toISOString())}  ${event.event.padEnd(7)}  ${details(event)}`.trimEnd();
}

function details(event: NodeEvent): string {
  switch (event.event) {
    case 'member': {
      const why = `(${event.reason}${event.planned ? ', planned' : ''})`;
      const rest = [why, event.addr, tagsText(event.tags), notesText(event)].filter(Boolean).join('  ');
      return `${printable(event.id)}  ${statusText(event.status, event.previous)} ${printable(rest)}`;
    }
    case 'reaped':
      return printable(event.id);
    case 'warning':
      return `${paint('yellow', event.code)}: ${printable(event.message)}`;
    case 'leader':
      return `${printable(event.leader ?? 'none')}  (term ${event.term})`;
    case 'roster':
      return printable(
        [`epoch ${event.epoch}`, ...event.admitted.map((id) => `+${id}`), ...event.evicted.map((id) => `-${id}`)].join(
          ' ',
        ),
      );
    case 'joined':
      return '';
  }
}
