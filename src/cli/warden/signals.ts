import { constants } from 'node:os';

/** These end a wait for the lease. After it they go to the command's process group, as a terminal's would. */
export const ENDING: readonly NodeJS.Signals[] = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT'];
/** These go to the command alone: most would kill its children, which do not expect them. */
const NOTIFYING: readonly NodeJS.Signals[] = ['SIGUSR1', 'SIGUSR2', 'SIGWINCH', 'SIGALRM', 'SIGURG', 'SIGPWR'];

/** On a terminal, SIGTTIN and SIGTTOU must stop forge-cli with its command, or the shell could not resume the job. */
export function forwardedSignals(hasTerminal: boolean): NodeJS.Signals[] {
  return [...ENDING, ...NOTIFYING, ...(hasTerminal ? [] : (['SIGTTIN', 'SIGTTOU'] as const))];
}

export function exitCodeOf(signal: NodeJS.Signals): number {
  return 128 + constants.signals[signal];
}

/** Whether a wait status is that of a process that has only been stopped. */
export function isStop(status: number): boolean {
  return (status & 0x7f) === 0x7f;
}

/** `target` is a pid, or a negated process group. */
export function kill(target: number, signal: NodeJS.Signals): void {
  try {
    process.kill(target, signal);
  } catch {
    // It has ended already, or is another user's, and will be named as a survivor.
  }
}
