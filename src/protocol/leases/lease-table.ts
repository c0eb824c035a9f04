export interface Grant {
  readonly type: 'grant';
  readonly name: string;
  readonly holder: string;
  /** The holder's boot when it asked. */
  readonly boot: number;
  /** Names one call to acquire on that node, so that asking again is harmless. */
  readonly claim: string;
  readonly ttlMs: number;
  readonly token: number;
}

/** After a recovery nothing is granted, until every lease that the survivor may have missed has run out. */
export interface Embargo {
  readonly type: 'embargo';
  readonly isOn: boolean;
  /** How long that takes, now or after the next recovery. */
  readonly waitMs: number;
  /** The longest ttl that every voter knows to wait for. Zero until a leader has set it. */
  readonly maxTtlMs: number;
}

/** Whether a lease has gone unrenewed for so long that it has at most half its ttl left. */
export interface Quiet {
  readonly type: 'quiet';
  readonly name: string;
  readonly token: number;
  readonly isQuiet: boolean;
}

export type LeaseCommand =
  Grant | Quiet | Embargo | { readonly type: 'release'; readonly name: string; readonly token: number };

/** The feature level at which each kind of command came. */
export const LEASE_COMMANDS: Record<LeaseCommand['type'], number> = { grant: 0, quiet: 0, release: 0, embargo: 0 };

/** The leases that the log has granted and not yet ended. When each expires is known only to the leader. */
export class LeaseTable {
  readonly grants = new Map<string, Grant>();
  readonly quiet = new Map<string, Quiet>();
  embargo: Embargo = { type: 'embargo', isOn: false, waitMs: 0, maxTtlMs: 0 };

  apply(command: LeaseCommand): void {
    if (command.type === 'embargo') {
      this.embargo = command;
    } else if (command.type === 'grant') {
      if (!this.grants.has(command.name)) this.grants.set(command.name, command);
    } else if (this.grants.get(command.name)?.token === command.token) {
      if (command.type === 'release') this.grants.delete(command.name);
      if (command.type === 'quiet' && command.isQuiet) this.quiet.set(command.name, command);
      else this.quiet.delete(command.name);
    }
  }

  snapshot(): LeaseCommand[] {
    return [this.embargo, ...this.grants.values(), ...this.quiet.values()];
  }
}

/** The longest ttl that these commands allow for, or hold. */
export function longestTtlMs(commands: Iterable<{ type: string; waitMs?: number; ttlMs?: number }>): number {
  let longestMs = 0;
  for (const { type, waitMs, ttlMs } of commands)
    if (type in LEASE_COMMANDS) longestMs = Math.max(longestMs, waitMs ?? ttlMs ?? 0);
  return longestMs;
}
