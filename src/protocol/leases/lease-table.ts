import { chunksOf } from '../core/paging.js';
import { LeaseHistory, type Past, type PastHolder } from './history.js';
import { jobKindOf, type Traits } from './operations.js';

export interface Grant {
  readonly type: 'grant';
  readonly name: string;
  readonly holder: string;
  /** The holder's boot when it asked. */
  readonly boot: number;
  /** Names one call to acquire on that node, so that asking again is harmless. */
  readonly claim: string;
  readonly ttlMs: number;
  readonly traits?: Traits;
  readonly token: number;
  /** Unix time, by the leader's clock. */
  readonly atMs: number;
}

export interface Release {
  readonly type: 'release';
  readonly name: string;
  readonly token: number;
  readonly reason: PastHolder['reason'];
  readonly atMs: number;
}

/** No leader renews this lease again. It ends when it is released, or runs out. */
export interface Revoke {
  readonly type: 'revoke';
  readonly name: string;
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

export type LeaseCommand = Grant | Release | Revoke | Quiet | Embargo | Past;

/** The feature level at which each kind of command came. */
export const LEASE_COMMANDS: Record<LeaseCommand['type'], number> = {
  grant: 0,
  quiet: 0,
  release: 0,
  revoke: 0,
  embargo: 0,
  past: 0,
};

/** The leases that the log has granted and not yet ended. When each expires is known only to the leader. */
export class LeaseTable {
  readonly grants = new Map<string, Grant>();
  /** By token. */
  readonly quiet = new Set<number>();
  /** By name. */
  readonly revoked = new Map<string, Revoke>();
  readonly history = new LeaseHistory();
  embargo: Embargo = { type: 'embargo', isOn: false, waitMs: 0, maxTtlMs: 0 };

  apply(command: LeaseCommand): void {
    if (command.type === 'embargo') {
      this.embargo = command;
    } else if (command.type === 'grant') {
      if (!this.grants.has(command.name)) this.grants.set(command.name, command);
    } else if (command.type === 'quiet') {
      for (const token of command.tokens) this.quiet[command.isQuiet ? 'add' : 'delete'](token);
    } else if (command.type === 'past') {
      this.history.put(command);
    } else {
      const grant = this.grants.get(command.name);
      if (grant?.token !== command.token) return;
      if (command.type === 'revoke') this.revoked.set(command.name, command);
      else this.#end(grant, command);
    }
  }

  #end({ holder, traits, atMs: sinceMs }: Grant, { name, token, atMs: untilMs, reason }: Release): void {
    const isRevoked = this.revoked.delete(name);
    this.grants.delete(name);
    this.quiet.delete(token);
    const past = { holder, token, sinceMs, untilMs, reason: isRevoked ? 'revoked' : reason } as const;
    if (traits?.kind !== 'seat') this.history.add(name, jobKindOf(traits) !== undefined, past);
  }

  snapshot(): LeaseCommand[] {
    const quiet = chunksOf([...this.quiet], TOKENS_PER_QUIET);
    return [
      this.embargo,
      ...this.grants.values(),
      ...this.revoked.values(),
      ...this.history.snapshot(),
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
