import type { Command } from 'commander';
import type { Client } from '../api/client.js';
import type { NodeEvent } from '../api/events.js';
import { DEFAULT_FILE } from '../config/source.js';
import { printable } from '../protocol/core/text.js';
import type { InitFlags } from './init.js';
import { notesText, statusText, tagsText } from './member-text.js';
import { paint, show } from './output.js';
import { configOption, type NodeFlags, nodeCommand, withExamples, withNode, withNodeFlags } from './program.js';

export function addClusterCommands(program: Command): void {
  const init = withNodeFlags(program.command('init').description('write a commented config file with a fresh key'));
  withExamples(init, 'init', 'init --id n1 --bind 10.0.0.1:7946 --seed 10.0.0.2')
    .option('--id <id>', 'this node’s name (default: the host name)')
    .option('--bind <addr>', 'where it listens (default: 127.0.0.1:7946)')
    .option('--advertise <addr>', 'where peers dial it, if not there')
    .option('--seed <addr...>', 'nodes to join through')
    .action(async (flags: NodeFlags & Partial<InitFlags>) => {
      const { config = process.env.FORGE_CONFIG || DEFAULT_FILE, seed } = flags;
      (await import('./init.js')).writeConfig({ ...flags, config });
      const advice = seed
        ? 'Put its seeds’ key in its place, or remove "keys" if they set none'
        : 'Every other node needs it too';
      const text = `Wrote ${config}, with a new key. ${advice}. Start the node with "forge-cli agent --config ${config}".`;
      show(flags, { config }, () => printable(text));
    });

  withExamples(program.command('agent').description('run a node until SIGTERM or SIGINT'), 'agent --config node.json')
    .addOption(configOption())
    .action(async ({ config }: NodeFlags) => (await import('./daemon.js')).runDaemon(config));

  const joins = ['join 10.0.0.1:7946 10.0.0.2'];
  nodeCommand(program, 'join <addr...>', 'join the cluster that these nodes are in', joins, join);

  nodeCommand(program, 'leave', 'stop the node for good', ['leave --config n2.json'], async (node, flags) => {
    await node.call('leave');
    show(flags, { left: true }, () => 'The node has left the cluster and stopped.');
  });

  nodeCommand(program, 'events', 'print each event as it happens', ['events --json'], async (node, flags) => {
    for await (const event of node.events()) if (event.event !== 'snapshot') show(flags, event, eventLine);
  });

  nodeCommand(program, 'reload', 'read the keys, tags, seeds and log level again', ['reload'], async (node, flags) => {
    show(flags, await node.call('reload'), ({ changed, needRestart }) => {
      const pending = needRestart.length > 0 ? ` Only a restart changes: ${needRestart.join(', ')}.` : '';
      return `Reloaded. Changed: ${changed.join(', ') || 'nothing'}.${pending}`;
    });
  });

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

async function join(node: Client, flags: NodeFlags, addrs: string[]): Promise<void> {
  const result = await node.call('join', { addrs });
  const lines = [`Joined through ${result.reached.join(', ')}.`, ...result.problems.map((why) => `But ${why}.`)];
  show(flags, result, () => lines.map(printable).join('\n'));
}

function eventLine(event: NodeEvent): string {
  return `${paint('dim', new Date().toISOString())}  ${event.event.padEnd(7)}  ${details(event)}`.trimEnd();
}

function details(event: NodeEvent): string {
  switch (event.event) {
    case 'member': {
      const why = `(${event.reason}${event.planned && event.reason !== 'updated' ? ', planned' : ''})`;
      const rest = [why, event.addr, tagsText(event.tags), notesText(event)].filter(Boolean).join('  ');
      return `${printable(event.id)}  ${statusText(event.status, event.previous)} ${printable(rest)}`;
    }
    case 'reaped':
      return printable(event.id);
    case 'warning':
      return `${paint('yellow', event.code)}: ${printable(event.message)}`;
    case 'leader':
      return `${printable(event.leader ?? 'none')}  (term ${event.term})`;
    case 'roster': {
      const changes = [...event.admitted.map((id) => `+${id}`), ...event.evicted.map((id) => `-${id}`)];
      return printable([`epoch ${event.epoch}`, ...changes].join(' '));
    }
    case 'lease':
      return `${printable(event.name)}${event.shard === undefined ? '' : `, shard ${event.shard}`}  ${event.reason}  (token ${event.token})`;
    case 'joined':
      return '';
  }
}
