import { Claim } from '../actors/claim.js';
import type { Client } from '../admin/client.js';
import { ForgeError } from '../protocol/errors.js';
import { quote } from '../protocol/text.js';
import { exitCodeOf, ProcessGroup } from './process-group.js';

/** With this share of the ttl left and no renewal, the command is asked to stop; with the second, it is killed. */
const TERMINATE_AT = 0.2;
const KILL_AT = 0.05;
const FORWARDED = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT'] as const;

/** Returns the exit code to pass on. This process holds the lease, so the lease ends with it, whatever the node does. */
export async function runUnderLease(
  node: Client,
  name: string,
  ttlMs: number | undefined,
  command: string[],
): Promise<number> {
  const claim = new Claim(name, { ttlMs }, await node.call('leaseLimits'), (call) =>
    node.call('leaseCall', call).catch(expectRestart),
  );
  let onSignal = (signal: NodeJS.Signals): void => void claim.end(signal);
  for (const signal of FORWARDED) process.on(signal, () => onSignal(signal));
  // Ctrl-Z would stop the renewals, and leave the command running.
  process.on('SIGTSTP', () => undefined);
  try {
    await claim.granted;
    const group = await ProcessGroup.start(command, { FORGE_FENCING_TOKEN: String(claim.token), FORGE_LEASE: name });
    onSignal = (signal) => group.signal(signal);
    return await supervise(group, claim);
  } catch (error) {
    if (typeof error === 'string') return exitCodeOf(error as NodeJS.Signals);
    throw error;
  } finally {
    await claim.release();
  }
}

/** A stop ends a claim inside the node. This one outlives the node, which may be back in time. */
function expectRestart(error: ForgeError): never {
  throw error.code === 'STOPPED' ? new ForgeError('NOT_RUNNING', error.message) : error;
}

async function supervise(group: ProcessGroup, claim: Claim): Promise<number> {
  let isLost = false;
  const enforce = (): void => {
    const share = claim.remainingMs() / claim.ttlMs;
    if (share <= KILL_AT) group.signal('SIGKILL');
    else if (share <= TERMINATE_AT && !isLost) group.signal('SIGTERM');
    isLost ||= share <= TERMINATE_AT;
  };
  const timer = setInterval(enforce, (claim.ttlMs * KILL_AT) / 4);
  claim.signal.addEventListener('abort', enforce);
  const exitCode = await group.exited;
  clearInterval(timer);
  claim.signal.removeEventListener('abort', enforce);
  // Whatever the command left running has no lease either.
  group.end();
  if (!isLost) return exitCode;
  throw new ForgeError(
    'LEASE_LOST',
    `The lease ${quote(claim.name)} could not be renewed, so the command was stopped. See "forge-cli quorum status", and run it again.`,
  );
}
