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

import { ForgeError } from '../protocol/core/errors.js';
import { quote } from '../protocol/core/text.js';
import { OVERDUE_AT, type Result, tickMs } from './warden/channel.js';
import { WardenClient } from './warden/client.js';
import { ENDING, forwardedSignals } from './warden/signals.js';

/** The command is stopped well before the lease ends. Renewing early leaves it over half the ttl to outlast a restart of the node. */
export const RENEW_AT = 0.04;

/** A lease, for as long as a command may run under it. */
export interface Held {
  readonly token: number;
  readonly ttlMs: number;
  readonly signal: AbortSignal;
  remainingMs(): number;
}

/** One run of a command. Its warden is started beforehand, during the wait, so that a takeover is not delayed by it. */
export class SupervisedCommand {
  readonly warden = new WardenClient();
  #held: Held | undefined;

  constructor(
    private readonly dataDir: string,
    private readonly name: string,
    private readonly command: string[],
  ) {}

  get hasStarted(): boolean {
    return this.#held !== undefined;
  }

  /** A release lets a rival start at once, and a claim also sends one by itself when it runs out. */
  async mayRelease(): Promise<boolean> {
    return !this.#held || (await this.warden.ended).survivors.length === 0;
  }

  /** Has the warden release this claim if forge-cli dies. */
  claimed(claim: string): void {
    this.warden.releaseOnDeath({ dataDir: this.dataDir, name: this.name, claim });
  }

  renewed(): void {
    if (this.#held) this.warden.renew(this.#held);
  }

  /** Resolves once the command and all that it started are gone. */
  run(held: Held): Promise<Result> {
    const { warden } = this;
    const env = { ...process.env, FORGE_FENCING_TOKEN: String(held.token), FORGE_LEASE: this.name };
    this.#held = held;
    this.renewed();
    warden.run(this.command, env, held.ttlMs);
    const enforce = (): void => {
      if (held.remainingMs() <= held.ttlMs * OVERDUE_AT) warden.kill({ type: 'lost' });
    };
    // After a pause, a result that is waiting on the channel is read first.
    const timer = setInterval(() => setImmediate(enforce), tickMs(held.ttlMs));
    held.signal.addEventListener('abort', () => setImmediate(enforce));
    return warden.ended.finally(() => clearInterval(timer));
  }

  exitCodeFor({ ending, survivors }: Result): number {
    const [command, lease] = [quote(this.command[0] ?? ''), quote(this.name)];
    if (survivors.length > 0) {
      const message = `Cannot kill all that ${command} started (pid ${survivors.slice(0, 10).join(', ')}), so the lease ${lease} is left to run out. They are another user's, or stuck in the kernel: end them now.`;
      throw new ForgeError('COMMAND_FAILED', message);
    }
    if (ending.type === 'exited') return ending.exitCode;
    if (ending.type === 'lost') {
      const remedy = 'See "forge-cli lease show" and "forge-cli quorum status", and run it again.';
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
}

/** Passes signals on to the command while it runs. `onEnding` hears of those that ask forge-cli to end. */
export function forwardSignals(current: () => SupervisedCommand, onEnding: (signal: NodeJS.Signals) => void): void {
  for (const signal of forwardedSignals(current().warden.hasTerminal))
    process.on(signal, () => {
      if (current().hasStarted) current().warden.forward(signal);
      if (ENDING.includes(signal)) onEnding(signal);
    });
  // Ctrl-Z would stop the renewals, and cost the lease.
  process.on('SIGTSTP', () => undefined);
}
