import { type Command, Option } from 'commander';
import type { Client } from '../api/client.js';
import type { LeaseDetail } from '../api/operations.js';
import { ForgeError } from '../protocol/core/errors.js';
import { listed, printable } from '../protocol/core/text.js';
import type { LeaseInfo } from '../protocol/leases/operations.js';
import { paint, show } from './output.js';
import { configOption, durationMs, type NodeFlags, nodeCommand, withExamples, withNode } from './program.js';
import { duration, facts, sortedBy, table } from './table.js';

interface RunFlags extends NodeFlags {
  readonly ttl?: number;
  readonly wait?: number | false;
  readonly cooldown?: number;
  readonly singleton?: true;
  readonly drainTimeout?: number;
}

export function addLeaseCommands(program: Command): void {
  const lease = program.command('lease').description('keep exactly one owner for a job').enablePositionalOptions();
  nodeCommand(lease, 'ls', 'list the leases that are held', ['lease ls'], async (node, flags) => {
    show(flags, await node.call('leases'), leasesText);
  });
  nodeCommand(lease, 'show <name>', 'its holder, its waiters and its last holders', ['lease show billing'], showLease);
  nodeCommand(
    lease,
    'revoke <name>',
    'end its renewals; a rival starts once that is safe',
    ['lease revoke billing'],
    revoke,
  );
  nodeCommand(lease, 'drop <name>', 'forget the last run of a schedule or a cooldown', ['lease drop report'], drop);
  const examples = [
    'lease run scheduler --ttl 10s -- ./scheduler --port 8080',
    'lease run backup --cooldown 50m -- ./backup',
    'lease run billing --singleton -- python3 billing.py',
  ];
  withExamples(lease.command('run <name> <command...>'), ...examples)
    .description('wait for a lease, and run a command while it is held')
    .usage('<name> [options] -- <command...>')
    .addOption(configOption())
    .option('--ttl <duration>', 'how long the lease outlives a holder that is killed (default: 5s)', durationMs)
    .option('--wait <duration>', 'exit 75 if the lease is not granted in this time', durationMs)
    .option('--no-wait', 'exit 75 if the lease is held')
    .option('--cooldown <duration>', 'do nothing if a run is under way, or began this recently', durationMs)
    .addOption(
      new Option('--singleton', 'keep it running on one member, and move it on a cordon').conflicts([
        'wait',
        'cooldown',
      ]),
    )
    .option(
      '--drain-timeout <duration>',
      'how long a singleton may take to end after SIGTERM (default: 10s)',
      durationMs,
    )
    .action(async (name: string, command: string[], flags: RunFlags) => {
      process.exitCode = await withNode(flags, (node) => run(node, name, command, flags));
    });
}

async function run(node: Client, name: string, command: string[], flags: RunFlags): Promise<number> {
  const { ttl: ttlMs, wait, cooldown: cooldownMs, drainTimeout: drainTimeoutMs } = flags;
  if (flags.singleton)
    return (await import('./lease-singleton.js')).runSingleton(node, name, command, { ttlMs, drainTimeoutMs });
  if (drainTimeoutMs !== undefined)
    throw new ForgeError('INVALID_ARGUMENT', '--drain-timeout needs --singleton. See --help.');
  return (await import('./lease-run.js')).runUnderLease(node, name, command, {
    ttlMs,
    cooldownMs,
    waitMs: wait === false ? 0 : wait,
  });
}

async function showLease(node: Client, flags: NodeFlags, name: string): Promise<void> {
  show(flags, await node.call('lease', { name }), leaseText);
}

async function revoke(node: Client, flags: NodeFlags, name: string): Promise<void> {
  const revoked = await node.call('revoke', { name });
  const { holder, token, ttlMs } = revoked;
  const text = `${name} is no longer renewed for ${holder}, which has token ${token}. It is free once that gives it up, or in about ${duration(ttlMs)}.`;
  show(flags, revoked, () => printable(text));
}

async function drop(node: Client, flags: NodeFlags, name: string): Promise<void> {
  await node.call('dropSchedule', { name });
  show(flags, { name, dropped: true }, () => `The last run of ${printable(name)} is forgotten.`);
}

export function leasesText(leases: readonly LeaseInfo[]): string {
  if (leases.length === 0) return 'No lease is held.';
  const hasNotes = leases.some((lease) => notesOn(lease));
  return table(
    sortedBy(leases, ({ name }) => name),
    [
      { title: 'NAME', text: ({ name }) => name, style: () => 'bold' },
      { title: 'HOLDER', text: ({ holder }) => holder },
      { title: 'TOKEN', isNumber: true, text: ({ token }) => String(token) },
      { title: 'TTL', isNumber: true, text: ({ ttlMs }) => duration(ttlMs) },
      ...(hasNotes ? [{ title: 'NOTES', text: notesOn }] : []),
    ],
  );
}

function notesOn({ kind, ending }: LeaseInfo): string {
  return [kind, ending && { cordoned: 'yielding to a cordon', revoked: 'revoked' }[ending]].filter(Boolean).join(', ');
}

function leaseText({ name, held, waiters, waiterCount, past, lastRunMs }: LeaseDetail): string {
  const notes = held && notesOn(held);
  const summary = facts({
    Lease: name,
    Holder: held ? `${held.holder}${notes && ` (${notes})`}` : 'none',
    ...(held && { Token: held.token, TTL: duration(held.ttlMs), Since: dated(held.sinceMs) }),
    ...(lastRunMs && { 'Last run': dated(lastRunMs) }),
    Waiters: waiterCount > 0 ? listed(waiters, waiterCount) : 'none',
  });
  if (past.length === 0) return summary;
  const rows = table(past, [
    { title: 'HOLDER', text: ({ holder }) => holder },
    { title: 'TOKEN', isNumber: true, text: ({ token }) => String(token) },
    { title: 'UNTIL', text: ({ untilMs }) => dated(untilMs) },
    {
      title: 'HELD FOR',
      isNumber: true,
      text: ({ sinceMs, untilMs }) => duration(sinceMs ? Math.max(0, untilMs - sinceMs) : null),
    },
    { title: 'ENDED', text: ({ reason }) => reason },
  ]);
  return `${summary}\n\n${paint('bold', 'The last holders')}\n${rows}`;
}

/** Format 1 of the log has no times. */
function dated(atMs: number): string {
  return atMs ? `${new Date(atMs).toISOString()} (${duration(Math.max(0, Date.now() - atMs))} ago)` : 'not known';
}
