import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import type { Client } from '../admin/client.js';
import { Claim } from '../lease.js';
import { ForgeError, messageOf } from '../protocol/errors.js';
import { quote } from '../protocol/text.js';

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
  const claim = new Claim(name, { ttlMs }, await node.call('leaseLimits'), (call) => node.call('leaseCall', call));
  let onSignal = (signal: NodeJS.Signals): void => void claim.end(signal);
  for (const signal of FORWARDED) process.on(signal, () => onSignal(signal));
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

async function supervise(group: ProcessGroup, claim: Claim): Promise<number> {
  let isLost = false;
  const watch = (): void => {
    const share = claim.remainingMs() / claim.ttlMs;
    if (share <= KILL_AT) group.signal('SIGKILL');
    else if (share <= TERMINATE_AT && !isLost) group.signal('SIGTERM');
    isLost ||= share <= TERMINATE_AT;
  };
  const watcher = setInterval(watch, (claim.ttlMs * KILL_AT) / 4);
  claim.signal.addEventListener('abort', watch);
  const exitCode = await group.exited;
  clearInterval(watcher);
  claim.signal.removeEventListener('abort', watch);
  // Whatever the command left running has no lease either.
  group.end();
  if (!isLost) return exitCode;
  throw new ForgeError(
    'LEASE_LOST',
    `The lease ${quote(claim.name)} could not be renewed, so the command was stopped. See "forge-cli quorum status", and run it again.`,
  );
}

function exitCodeOf(signal: NodeJS.Signals): number {
  return 128 + constants.signals[signal];
}

/** A command and all that it starts. */
class ProcessGroup {
  readonly #id: number;
  readonly #guard;

  static async start([file = '', ...args]: string[], env: Record<string, string>): Promise<ProcessGroup> {
    try {
      const child = spawn(file, args, { detached: true, stdio: 'inherit', env: { ...process.env, ...env } });
      const exited = new Promise<number>((resolve) =>
        child.on('exit', (code, signal) => resolve(code ?? exitCodeOf(signal ?? 'SIGKILL'))),
      );
      await once(child, 'spawn');
      return new ProcessGroup(child.pid as number, exited);
    } catch (error) {
      throw new ForgeError(
        'COMMAND_FAILED',
        `Cannot run ${quote(file)} (${messageOf(error)}). Check its name and its permissions.`,
      );
    }
  }

  private constructor(
    id: number,
    readonly exited: Promise<number>,
  ) {
    this.#id = id;
    // If this process is killed outright, the pipe closes and the shell ends the command, which would otherwise run on unleased.
    this.#guard = spawn('/bin/sh', ['-c', 'read -r _; kill -s KILL -- "-$0"', String(id)], {
      detached: true,
      stdio: ['pipe', 'ignore', 'ignore'],
    });
  }

  signal(signal: NodeJS.Signals): void {
    try {
      process.kill(-this.#id, signal);
    } catch {
      // It has ended already.
    }
  }

  end(): void {
    this.signal('SIGKILL');
    this.#guard.kill('SIGKILL');
  }
}
