import { quote } from './text.js';

export type ErrorCode =
  | 'ACTOR_FAILED'
  | 'ADDRESS_IN_USE'
  | 'ADDRESS_UNAVAILABLE'
  | 'COMMAND_FAILED'
  | 'CONFIG_INVALID'
  | 'DATA_DIR_IN_USE'
  | 'DUPLICATE_ID'
  | 'INTERNAL'
  | 'INVALID_ARGUMENT'
  | 'JOIN_FAILED'
  | 'LEASE_HELD'
  | 'LEASE_LOST'
  | 'LEASE_RELEASED'
  | 'LIMIT_EXCEEDED'
  | 'MEMBER_NOT_DEAD'
  | 'NO_QUORUM'
  | 'NO_SUCCESSOR'
  | 'NOT_FOUND'
  | 'NOT_RUNNING'
  | 'NOT_SUPPORTED'
  | 'OUTCOME_UNKNOWN'
  | 'QUORUM_OFF'
  | 'SHARD_COUNT_MISMATCH'
  | 'STATE_DAMAGED'
  | 'STILL_IN_USE'
  | 'STOPPED'
  | 'STORAGE_FAILED'
  | 'TIMEOUT'
  | 'TOKENS_WOULD_FALL'
  | 'UNKNOWN_MEMBER'
  | 'VOTER_CHANGE_REFUSED'
  | 'YIELD_REQUESTED';

/** An error as plain data, which survives a thread, a socket or a log. */
export interface Failure {
  readonly code: ErrorCode;
  readonly message: string;
}

/** An expected failure. The `code` is stable; the message names the cause and the remedy. */
export class ForgeError extends Error implements Failure {
  override readonly name = 'ForgeError';
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }

  static from({ code, message }: Failure): ForgeError {
    return new ForgeError(code, message);
  }
}

export function unknownMember(id: string): ForgeError {
  return new ForgeError('UNKNOWN_MEMBER', `No member has the id ${quote(id)}. "forge-cli node ls" lists them.`);
}

export type Outcome<Value = unknown> = { readonly value: Value } | { readonly failure: Failure };

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function failureOf(error: unknown): Failure {
  if (error instanceof ForgeError) return { code: error.code, message: error.message };
  return { code: 'INTERNAL', message: `${messageOf(error)}. This is a bug: please report it.` };
}

export function unwrap<Value>(outcome: Outcome<Value>): Value {
  if ('failure' in outcome) throw ForgeError.from(outcome.failure);
  return outcome.value;
}

export async function outcomeOf<Value>(work: () => Value | Promise<Value>): Promise<Outcome<Value>> {
  try {
    return { value: await work() };
  } catch (error) {
    return { failure: failureOf(error) };
  }
}

export const QUORUM_OFF: Failure = {
  code: 'QUORUM_OFF',
  message: 'This node has no quorum. Set "quorum": { "voters": [...] } on every node, and restart them.',
};
