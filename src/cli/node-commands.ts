import { type Command, InvalidArgumentError, Option } from 'commander';
import type { Client } from '../api/client.js';
import { ForgeError } from '../protocol/core/errors.js';
import { listed, printable } from '../protocol/core/text.js';
import { STATUSES, type Status } from '../protocol/membership/view/record.js';
import { type Filter, type Listing, listingOf, listingText, type Pair } from './listing.js';
import { tagsText } from './member-text.js';
import { show } from './output.js';
import { addPair, durationMs, type NodeFlags, nodeCommand } from './program.js';
import { watchMembers } from './watch.js';

interface ListFlags extends NodeFlags, Filter {
  readonly watch?: boolean;
}

interface CordonFlags extends NodeFlags {
  readonly reason?: string;
  readonly wait?: boolean;
  readonly timeout: number;
}

export function addNodeCommands(program: Command): void {
  const group = program.command('node').description('list members, and take them out for maintenance');

  const listings = ['node ls --status suspect,dead', 'node ls --tag zone=a --json', 'node ls --watch'];
  nodeCommand(group, 'ls', 'list the members', listings, list)
    .option('--status <status>', 'only ALIVE, SUSPECT or DEAD ones; may be repeated', addStatuses)
    .option('--tag <key=value>', 'only those with this tag; may be repeated', addPair)
    .option('-w, --watch', 'keep the list current');
  nodeCommand(group, 'explain <id>', 'why a member has its status, and who says so', ['node explain n2'], explain);
  nodeCommand(
    group,
    'cordon <id>',
    'announce maintenance on a member',
    ['node cordon n2 --reason "new disks"', 'node cordon n2 --wait'],
    cordon,
  )
    .option('--reason <text>', 'why, for everyone to see')
    .option('--wait', 'return once its singletons, schedules and shards have moved')
    .addOption(
      new Option('--timeout <duration>', 'the longest to wait')
        .argParser(durationMs)
        .default(60_000, '1m')
        .implies({ wait: true }),
    );
  nodeCommand(group, 'uncordon <id>', 'end a member’s maintenance', ['node uncordon n2'], uncordon);
  nodeCommand(
    group,
    'tag',
    'set or delete this node’s tags',
    ['node tag zone=a role=db', 'node tag --delete role'],
    tag,
  )
    .argument('[key=value...]', 'tags to set', addPair)
    .option('--delete <key>', 'a tag to remove; may be repeated', (key: string, keys: string[] = []) => [...keys, key]);
  const forgets = 'drop a DEAD member from every table, and from the roster';
  nodeCommand(group, 'forget <id>', forgets, ['node forget n9'], forget);
}

async function list(node: Client, flags: ListFlags): Promise<void> {
  const read = async (): Promise<Listing> => {
    const [members, missing] = await Promise.all([node.call('members'), flags.json ? [] : missingOn(node)]);
    return listingOf(members, missing, flags);
  };
  if (flags.watch) return watchMembers(read, flags.json);
  const listing = await read();
  show(flags, listing.members, () => listingText(listing));
}

async function explain(node: Client, flags: NodeFlags, id: string): Promise<void> {
  show(flags, await node.call('explain', { id }), (await import('./explanation.js')).explanationText);
}

async function cordon(node: Client, flags: CordonFlags, id: string): Promise<void> {
  await node.call('cordon', { id, reason: flags.reason });
  if (!flags.wait) return show(flags, { id, cordoned: true }, () => `${printable(id)} is cordoned.`);
  const leases = await (await import('./evacuation.js')).awaitEvacuation(node, id, flags.timeout);
  const names = leases.map(({ name }) => name);
  const rest =
    names.length > 0
      ? `It still holds these leases, which a cordon does not take away: ${listed(names)}.`
      : 'It holds no lease.';
  show(flags, { id, cordoned: true, leases }, () =>
    printable(`${id} is cordoned, and runs no singleton, schedule or shard. ${rest}`),
  );
}

async function uncordon(node: Client, flags: NodeFlags, id: string): Promise<void> {
  await node.call('uncordon', { id });
  show(flags, { id, cordoned: false }, () => `${printable(id)} is no longer cordoned.`);
}

async function tag(node: Client, flags: NodeFlags & { delete?: string[] }, pairs: Pair[]): Promise<void> {
  if (pairs.length === 0 && !flags.delete)
    throw new ForgeError('INVALID_ARGUMENT', 'Name a tag to set, as key=value, or one to remove, with --delete.');
  const tags = await node.call('editTags', { set: Object.fromEntries(pairs), remove: flags.delete });
  show(flags, { tags }, () => `Tags: ${printable(tagsText(tags)) || 'none'}`);
}

async function forget(node: Client, flags: NodeFlags, id: string): Promise<void> {
  await node.call('forget', { id });
  show(flags, { id, forgotten: true }, () => `${printable(id)} is forgotten.`);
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
