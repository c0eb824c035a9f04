import type { Command } from 'commander';
import { listed, printable } from '../protocol/core/text.js';
import type { Diagnosis } from '../protocol/diagnostics/finding.js';
import type { KeyListing } from '../protocol/diagnostics/operations.js';
import { paint, show } from './output.js';
import { nodeCommand } from './program.js';
import { naturally, table } from './table.js';

export function addInspectCommands(program: Command): void {
  const shows = 'one screen: members, quorum, jobs, and what is wrong';
  nodeCommand(program, 'status', shows, ['status', 'status --json'], async (node, flags) => {
    const { readSummary, summaryText } = await import('./status.js');
    show(flags, await readSummary(node), summaryText);
  });

  const checks = 'try the links and compare the settings; exit 1 on a finding';
  nodeCommand(program, 'doctor', checks, ['doctor', 'doctor --json'], async (node, flags) => {
    const diagnosis = await node.call('doctor');
    show(flags, diagnosis, diagnosisText);
    if (diagnosis.findings.length > 0) process.exitCode = 1;
  });

  const keys = program.command('keys').description('see which keys the members hold');
  const lists = 'each key’s fingerprint and holders; exit 1 if a member does not answer';
  nodeCommand(keys, 'ls', lists, ['keys ls'], async (node, flags) => {
    const listing = await node.call('keys');
    show(flags, listing, keysText);
    if (listing.unanswered.length > 0) process.exitCode = 1;
  });
}

function diagnosisText({ checked, members, findings }: Diagnosis): string {
  const blocks = findings.map(
    ({ code, problem, mend }) =>
      `${paint('yellow', code)}\n  ${printable(problem)}\n  ${paint('dim', 'Remedy:')} ${printable(mend)}\n`,
  );
  const conclusion =
    findings.length === 0
      ? paint('green', 'Nothing is wrong.')
      : `${findings.length} ${findings.length === 1 ? 'finding' : 'findings'}.`;
  return [...blocks, `${conclusion} Checked ${checked.length} of ${members} members, over UDP and TCP.`].join('\n');
}

function keysText({ keys, unanswered, members }: KeyListing): string {
  const who = (ids: readonly string[]): string => {
    if (ids.length === 0) return 'none';
    return ids.length === members
      ? `all ${members}`
      : `${ids.length} of ${members}: ${listed(ids.toSorted(naturally))}`;
  };
  const rows = table(keys, [
    { title: 'FINGERPRINT', text: ({ fingerprint }) => fingerprint, style: () => 'bold' },
    { title: 'HELD BY', text: ({ heldBy }) => who(heldBy) },
    { title: 'ENCRYPTING ON', text: ({ sealing }) => who(sealing) },
  ]);
  const warning = `No answer from ${printable(listed(unanswered.toSorted(naturally)))}. A member that misses a rotation comes back locked out, so update its keys too.\nIf it is gone for good, run "forge-cli node forget ID".`;
  return unanswered.length > 0 ? `${rows}\n\n${paint('yellow', warning)}` : rows;
}
