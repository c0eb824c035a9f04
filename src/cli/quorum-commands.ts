import { type Command, InvalidArgumentError } from 'commander';
import type { Client } from '../api/client.js';
import { ForgeError } from '../protocol/core/errors.js';
import { printable } from '../protocol/core/text.js';
import type { QuorumStatus, Recovery } from '../protocol/quorum/operations.js';
import type { Roster } from '../protocol/roster/operations.js';
import { paint, show } from './output.js';
import { type NodeFlags, nodeCommand } from './program.js';
import { duration, facts, naturally, sortedBy, table } from './table.js';

export function addQuorumCommands(program: Command): void {
  addVoterCommands(program.command('quorum').description('see and change the voters'));
  addRosterCommands(program.command('roster').description('who officially belongs'));
}

function addVoterCommands(quorum: Command): void {
  /** A change prints the status that it led to. */
  const statusAfter =
    (change?: 'transfer' | 'addVoter' | 'removeVoter') =>
    async (node: Client, flags: NodeFlags, id: string): Promise<void> => {
      if (change) await node.call(change, { id });
      show(flags, await node.call('status'), quorumText);
    };
  const transfers = ['quorum transfer', 'quorum transfer n2'];
  const recovers = 'make this node the only voter, after a majority is lost for good';
  nodeCommand(quorum, 'status', 'the leader, the voters, and what is wrong', ['quorum status --json'], statusAfter());
  nodeCommand(quorum, 'transfer [id]', 'hand leadership to another voter', transfers, statusAfter('transfer'));
  nodeCommand(quorum, 'add <id>', 'make a running member a voter', ['quorum add n4'], statusAfter('addVoter'));
  nodeCommand(quorum, 'remove <id>', 'take a voter’s vote away', ['quorum remove n3'], statusAfter('removeVoter'));
  nodeCommand(quorum, 'recover', recovers, ['quorum recover'], recover)
    .option('--yes', 'do not ask first')
    .option('--generation <number>', 'the new generation (default: the Unix time in seconds)', generationNumber);
}

async function recover(node: Client, flags: NodeFlags & { yes?: boolean; generation?: number }): Promise<void> {
  const { generation } = flags;
  if (!flags.yes) await confirmRecovery(await node.call('recover', { generation }));
  const recovery = await node.call('recover', { confirm: true, generation });
  const terms = flags.yes ? `${recoveryText(recovery)}\n\n` : '';
  show(flags, recovery, () => `${terms}Recovered. Add voters again with "forge-cli quorum add ID".`);
}

function addRosterCommands(roster: Command): void {
  nodeCommand(roster, 'ls', 'list the roster', ['roster ls --json'], async (node, flags) => {
    show(flags, await node.call('roster'), rosterText);
  });
  nodeCommand(roster, 'evict <id>', 'take a DEAD member off the roster now', ['roster evict n9'], evict);
}

async function evict(node: Client, flags: NodeFlags, id: string): Promise<void> {
  await node.call('evict', { id });
  show(flags, { id, evicted: true }, () => `${printable(id)} is off the roster.`);
}

function generationNumber(text: string): number {
  if (!/^\d{1,10}$/.test(text)) throw new InvalidArgumentError('Give a whole number.');
  return Number(text);
}

async function confirmRecovery(recovery: Recovery): Promise<void> {
  process.stderr.write(`${recoveryText(recovery)}\n\nType "yes" to go on: `);
  const { createInterface } = await import('node:readline');
  const lines = createInterface({ input: process.stdin });
  const { value } = await lines[Symbol.asyncIterator]().next();
  lines.close();
  if (value?.trim().toLowerCase() === 'yes') return;
  if (value === undefined) process.stderr.write('\n');
  throw new ForgeError('VOTER_CHANGE_REFUSED', 'Not confirmed, so nothing was changed. Answer "yes", or pass --yes.');
}

function recoveryText({ generation, droppedVoters, droppedLeases, embargoMs }: Recovery): string {
  return `Recovery makes this node the only voter, in generation ${generation}.
  - These stop being voters: ${printable(droppedVoters.join(', ')) || 'none'}. They must be gone for good, not just cut off: a majority of them could go on granting leases.
  - Every lease is lost (${droppedLeases} known here), and so is any change to the roster that this node has missed.
  - No lease is granted for ${duration(embargoMs)}, until any that this node has missed has run out.`;
}

function quorumText({ role, term, leader, voters, quorate, generation, problems }: QuorumStatus): string {
  const summary = facts({
    Role: role,
    Leader: leader ?? 'none',
    Term: term,
    Voters: voters.toSorted(naturally).join(', ') || 'none',
    Quorate: quorate ? 'yes' : 'no',
    Generation: generation,
  });
  return [summary, ...problems.map((problem) => `\n${paint('yellow', printable(problem))}`)].join('\n');
}

function rosterText({ epoch, members }: Roster): string {
  if (epoch === 0) return 'This node has not heard of a roster yet. "forge-cli quorum status" says why.';
  const rows = table(
    sortedBy(members, ({ id }) => id),
    [{ title: 'ID', text: ({ id }) => id }],
  );
  return `${rows}\n\n${paint('dim', `${members.length} on the roster, epoch ${epoch}`)}`;
}
