import type { Command } from 'commander';
import type { Client } from '../api/client.js';
import type { GroupInfo } from '../api/operations.js';
import { listed, printable } from '../protocol/core/text.js';
import { paint, show } from './output.js';
import { type NodeFlags, nodeCommand } from './program.js';
import { sortedBy, table } from './table.js';

export function addShardCommands(program: Command): void {
  const shards = program.command('shards').description('see who owns which shards');
  nodeCommand(
    shards,
    'ls [group]',
    'owners, balance, and moves under way',
    ['shards ls', 'shards ls rooms --json'],
    list,
  );
  nodeCommand(
    shards,
    'drop <group>',
    'forget a group that runs nowhere, as to change its count',
    ['shards drop rooms'],
    drop,
  );
}

async function list(node: Client, flags: NodeFlags, name: string | undefined): Promise<void> {
  show(
    flags,
    await node.call('groups', { name }),
    (groups) =>
      sortedBy(groups, (group) => group.name)
        .map(groupText)
        .join('\n\n') || 'There is no group of shards.',
  );
}

async function drop(node: Client, flags: NodeFlags, name: string): Promise<void> {
  await node.call('dropGroup', { name });
  show(flags, { name, dropped: true }, () => `The group ${printable(name)} is dropped.`);
}

export function groupHeadline({ name, count, balanced, unowned, owners }: GroupInfo): string {
  const moving = owners.reduce((sum, owner) => sum + owner.moving.length, 0);
  const troubles = [
    unowned.length > 0 && paint('red', `${unowned.length} with no owner (${rangesText(unowned)})`),
    moving > 0 && paint('yellow', `${moving} moving`),
    !balanced && paint('yellow', 'not yet balanced'),
  ].filter(Boolean);
  return `${paint('bold', printable(name))}: ${count} ${count === 1 ? 'shard' : 'shards'}, ${troubles.join(', ') || 'all owned, balanced'}`;
}

export function groupText(group: GroupInfo): string {
  const { owners } = group;
  const headline = groupHeadline(group);
  if (owners.length === 0) return headline;
  const rows = table(
    sortedBy(owners, ({ id }) => id),
    [
      { title: 'OWNER', text: ({ id }) => id },
      { title: 'STATE', text: ({ state }) => state, style: ({ state }) => (state === 'active' ? undefined : 'yellow') },
      { title: 'WEIGHT', isNumber: true, text: ({ weight }) => String(weight) },
      { title: 'COUNT', isNumber: true, text: ({ shards }) => String(shards.length) },
      { title: 'SHARDS', text: ({ shards }) => rangesText(shards) },
      { title: 'MOVING', text: (owner) => rangesText(owner.moving) },
    ],
  );
  return `${headline}\n${rows}`;
}

/** Sorted numbers, as "0-15, 40". */
export function rangesText(shards: readonly number[]): string {
  const firsts = shards.filter((shard, at) => shards[at - 1] !== shard - 1);
  const lasts = shards.filter((shard, at) => shards[at + 1] !== shard + 1);
  return listed(firsts.map((first, at) => (first === lasts[at] ? `${first}` : `${first}-${lasts[at]}`))) || '-';
}
