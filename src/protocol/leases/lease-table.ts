import { chunksOf } from '../core/limits.js';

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

/** Whether these leases have gone unrenewed for so long that they have at most half their ttl left. */
export interface Quiet {
  readonly type: 'quiet';
  readonly tokens: readonly number[];
  readonly isQuiet: boolean;
}

export const TOKENS_PER_QUIET = 1000;

export type LeaseCommand =
  Grant | Quiet | Embargo | { readonly type: 'release'; readonly name: string; readonly token: number };

/** The feature level at which each kind of command came. */
export const LEASE_COMMANDS: Record<LeaseCommand['type'], number> = { grant: 0, quiet: 0, release: 0, embargo: 0 };

/** The leases that the log has granted and not yet ended. When each expires is known only to the leader. */
export class LeaseTable {
  readonly grants = new Map<string, Grant>();
  /** By token. */
  readonly quiet = new Set<number>();
  embargo: Embargo = { type: 'embargo', isOn: false, waitMs: 0, maxTtlMs: 0 };

  apply(command: LeaseCommand): void {
    if (command.type === 'embargo') {
      this.embargo = command;
    } else if (command.type === 'grant') {
      if (!this.grants.has(command.name)) this.grants.set(command.name, command);
    } else if (command.type === 'quiet') {
      for (const token of command.tokens) this.quiet[command.isQuiet ? 'add' : 'delete'](token);
    } else if (this.grants.get(command.name)?.token === command.token) {
      this.grants.delete(command.name);
      this.quiet.delete(command.token);
    }
  }

  snapshot(): LeaseCommand[] {
    const quiet = chunksOf([...this.quiet], TOKENS_PER_QUIET);
    return [
      this.embargo,
      ...this.grants.values(),
      ...quiet.map((tokens): Quiet => ({ type: 'quiet', tokens, isQuiet: true })),
    ];
  }
}

/** The longest ttl that these commands allow for, or hold. */
export function longestTtlMs(commands: Iterable<{ type: string; waitMs?: number; ttlMs?: number }>): number {
  let longestMs = 0;
  for (const { type, waitMs, ttlMs } of commands)
    if (type in LEASE_COMMANDS) longestMs = Math.max(longestMs, waitMs ?? ttlMs ?? 0);
  return longestMs;
}
