import { type Command, InvalidArgumentError } from 'commander';
import type { Client } from '../api/client.js';
import { ForgeError } from '../protocol/core/errors.js';
import { printable } from '../protocol/core/text.js';
import { STATUSES, type Status } from '../protocol/membership/view/record.js';
import { type Filter, type Listing, listingOf, listingText, type Pair } from './listing.js';
import { tagsText } from './member-text.js';
import { show } from './output.js';
import { type NodeFlags, nodeCommand, withNode } from './program.js';
import { watchMembers } from './watch.js';

interface ListFlags extends NodeFlags, Filter {
  readonly watch?: boolean;
}

export function addNodeCommands(program: Command): void {
  const group = program.command('node').description('list members, and take them out for maintenance');

  nodeCommand(
    group,
    'ls',
    'list the members',
    'node ls --status suspect,dead',
    'node ls --tag zone=a --json',
    'node ls --watch',
  )
    .option('--status <status>', 'only ALIVE, SUSPECT or DEAD ones; may be repeated', addStatuses)
    .option('--tag <key=value>', 'only those with this tag; may be repeated', addPair)
    .option('-w, --watch', 'keep the list current')
    .action((flags: ListFlags) =>
      withNode(flags, async (node) => {
        const list = async (): Promise<Listing> => {
          const [members, missing] = await Promise.all([node.call('members'), flags.json ? [] : missingOn(node)]);
          return listingOf(members, missing, flags);
        };
        if (flags.watch) return watchMembers(list, flags.json);
        const listing = await list();
        show(flags, listing.members, () => listingText(listing));
      }),
    );

  nodeCommand(group, 'explain <id>', 'why a member has its status, and who says so', 'node explain n2').action(
    async (id: string, flags: NodeFlags) => {
      const { explanationText } = await import('./explanation.js');
      show(flags, await withNode(flags, (node) => node.call('explain', { id })), explanationText);
    },
  );

  nodeCommand(group, 'cordon <id>', 'announce maintenance on a member', 'node cordon n2 --reason "new disks"')
    .option('--reason <text>', 'why, for everyone to see')
    .action(async (id: string, flags: NodeFlags & { reason?: string }) => {
      await withNode(flags, (node) => node.call('cordon', { id, reason: flags.reason }));
      show(flags, { id, cordoned: true }, () => `${printable(id)} is cordoned.`);
    });

  nodeCommand(group, 'uncordon <id>', 'end a member’s maintenance', 'node uncordon n2').action(
    async (id: string, flags: NodeFlags) => {
      await withNode(flags, (node) => node.call('uncordon', { id }));
      show(flags, { id, cordoned: false }, () => `${printable(id)} is no longer cordoned.`);
    },
  );

  nodeCommand(group, 'tag', 'set or delete this node’s tags', 'node tag zone=a role=db', 'node tag --delete role')
    .argument('[key=value...]', 'tags to set', addPair)
    .option('--delete <key>', 'a tag to remove; may be repeated', (key: string, keys: string[] = []) => [...keys, key])
    .action(async (pairs: Pair[], flags: NodeFlags & { delete?: string[] }) => {
      if (pairs.length === 0 && !flags.delete) {
        throw new ForgeError('INVALID_ARGUMENT', 'Name a tag to set, as key=value, or one to remove, with --delete.');
      }
      const tags = await withNode(flags, (node) =>
        node.call('editTags', { set: Object.fromEntries(pairs), remove: flags.delete }),
      );
      show(flags, { tags }, () => `Tags: ${printable(tagsText(tags)) || 'none'}`);
    });

  nodeCommand(
    group,
    'forget <id>',
    'drop a DEAD member from every table, and from the roster',
    'node forget n9',
  ).action(async (id: string, flags: NodeFlags) => {
    await withNode(flags, (node) => node.call('forget', { id }));
    show(flags, { id, forgotten: true }, () => `${printable(id)} is forgotten.`);
  });
}

/** Listing members needs no quorum, so a node without one, or whose quorum does not answer, has none to name. */
function missingOn(node: Client): Promise<readonly string[]> {
  return node.call('status').then(
    ({ missing }) => missing,
    () => [],
  );
}

function addStatuses(text: string, earlier: Status[] = []): Status[] {
  const statuses = text.split(',').map((word) => STATUSES.find((status) => status === word.trim().toUpperCase()));
  if (statuses.includes(undefined)) throw new InvalidArgumentError('Use ALIVE, SUSPECT or DEAD.');
  return [...earlier, ...(statuses as Status[])];
}

function addPair(text: string, earlier: Pair[] = []): Pair[] {
  const split = text.indexOf('=');
  if (split < 1) throw new InvalidArgumentError('Write it as key=value.');
  return [...earlier, [text.slice(0, split), text.slice(split + 1)]];
}
