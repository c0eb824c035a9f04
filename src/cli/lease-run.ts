/**
 * No process under `lease run` may outlive the lease. On Linux, three subreapers stand above the command:
 *
 *     forge-cli ── guard (sh) ── warden (Node) ── command
 *
 * A descendant cannot leave that tree, and any one of the three can kill it all. The warden does so when the command
 * ends, forge-cli dies or the lease is nearly over; the guard when the warden dies; forge-cli when either dies or is
 * late. The kernel undoes a SIGSTOP of each in time, and kills the command's process group even if all three die.
 *
 * The lease ends early only on the word of one that has seen every descendant gone: forge-cli, or the warden after it.
 */

import type { Claim } from '../actors/claims.js';
import type { Client } from '../api/client.js';
import { claimThrough } from '../api/remote-claim.js';
import { ForgeError } from '../protocol/core/errors.js';
import { quote } from '../protocol/core/text.js';
import { OVERDUE_AT, type Result, tickMs } from './warden/channel.js';
import { WardenClient } from './warden/client.js';
import { ENDING, exitCodeOf, forwardedSignals } from './warden/signals.js';

/** The command is stopped well before the lease ends. Renewing early leaves it over half the ttl to outlast a restart of the node. */
const RENEW_AT = 0.04;

/** Returns the exit code to pass on. This process holds the lease, so the lease ends with it, whatever the node does. */
export async function runUnderLease(
  node: Client,
  name: string,
  ttlMs: number | undefined,
  command: string[],
): Promise<number> {
  let running: Promise<Result> | undefined;
  // A release lets a rival start at once, and a claim also sends one by itself when it runs out.
  const mayRelease = async (): Promise<boolean> => !(await running)?.survivors.length;
  const claim = await claimThrough(node, name, { ttlMs, renewAt: RENEW_AT, mayRelease });
  let warden: WardenClient | undefined;
  try {
    // Started during the wait, so that a takeover is not delayed by it.
    warden = new WardenClient({ dataDir: node.dataDir, name, claim: claim.id });
    claim.onRenewal = () => warden?.renew(claim);
    for (const signal of forwardedSignals(warden.hasTerminal))
      process.on(signal, () => {
        if (running) warden?.forward(signal);
        else if (ENDING.includes(signal)) void claim.end(signal);
      });
    // Ctrl-Z would stop the renewals, and cost the lease.
    process.on('SIGTSTP', () => undefined);

    const prepared = Promise.all([claim.granted, Promise.race([warden.ready, claim.closed])]);
    const failedStart = await Promise.race([warden.ended, prepared.then(() => undefined)]);
    claim.signal.throwIfAborted();
    if (failedStart) return exitCodeFor(failedStart, name, command);
    running = supervise(warden, claim, command);
    return exitCodeFor(await running, name, command);
  } catch (error) {
    if (typeof error === 'string') return exitCodeOf(error as NodeJS.Signals);
    throw error;
  } finally {
    warden?.close();
    await claim.release();
  }
}

function supervise(warden: WardenClient, claim: Claim, command: string[]): Promise<Result> {
  const env = { ...process.env, FORGE_FENCING_TOKEN: String(claim.token), FORGE_LEASE: claim.name };
  warden.run(command, env, claim.ttlMs);
  const enforce = (): void => {
    if (claim.remainingMs() <= claim.ttlMs * OVERDUE_AT) warden.kill({ type: 'lost' });
  };
  // After a pause, a result that is waiting on the channel is read first.
  const timer = setInterval(() => setImmediate(enforce), tickMs(claim.ttlMs));
  claim.signal.addEventListener('abort', () => setImmediate(enforce));
  return warden.ended.finally(() => clearInterval(timer));
}

function exitCodeFor({ ending, survivors }: Result, name: string, [file = '']: string[]): number {
  const [command, lease] = [quote(file), quote(name)];
  if (survivors.length > 0) {
    const message = `Cannot kill all that ${command} started (pid ${survivors.slice(0, 10).join(', ')}), so the lease ${lease} is left to run out. They are another user's, or stuck in the kernel: end them now.`;
    throw new ForgeError('COMMAND_FAILED', message);
  }
  if (ending.type === 'exited') return ending.exitCode;
  if (ending.type === 'lost') {
    const remedy = 'See "forge-cli quorum status", and run it again.';
    throw new ForgeError(
      'LEASE_LOST',
      `The lease ${lease} could not be renewed, so the command was stopped. ${remedy}`,
    );
  }
  const message =
    ending.type === 'unstartable'
      ? `Cannot run ${command} (${ending.reason}). Check its name and its permissions.`
      : `The lease-warden or descendant-reaper process died, so ${command} is not running. Check that /bin/sh exists and that nothing kills them, and run it again.`;
  throw new ForgeError('COMMAND_FAILED', message);
}
