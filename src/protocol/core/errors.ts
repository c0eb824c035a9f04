import { quote } from './text.js';

export type ErrorCode =
  | 'ACTOR_FAILED'
  | 'ADDRESS_IN_USE'
  | 'ADDRESS_UNAVAILABLE'
  | 'COMMAND_FAILED'
  | 'CONFIG_INVALID'
  | 'DATA_DIR_IN_USE'
  | 'DUPLICATE_ID'
  | 'HANDLER_FAILED'
  | 'INTERNAL'
  | 'INVALID_ARGUMENT'
  | 'JOIN_FAILED'
  | 'LEASE_HELD'
  | 'LEASE_LOST'
  | 'LEASE_RELEASED'
  | 'LIMIT_EXCEEDED'
  | 'MEMBER_DEAD'
  | 'MEMBER_NOT_DEAD'
  | 'MEMBER_UNREACHABLE'
  | 'NO_HANDLER'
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
  /** Only on the failure of a message. If it is false, no handler has seen the message, and it is safe to send again. */
  readonly mayHaveRun?: boolean;
}

const MAX_MESSAGE_LENGTH = 1500;

/** Whatever input a message repeats. The cause is at its start, and the remedy at its end. */
function shortened(message: string): string {
  return message?.length > MAX_MESSAGE_LENGTH
    ? `${message.slice(0, 500)}…${message.slice(-300)}`.toWellFormed()
    : message;
}

/** An expected failure. The `code` is stable; the message names the cause and the remedy. */
export class ForgeError extends Error implements Failure {
  override readonly name = 'ForgeError';
  readonly code: ErrorCode;
  declare readonly mayHaveRun?: boolean;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(shortened(message), options);
    this.code = code;
  }

  static from({ code, message, mayHaveRun }: Failure): ForgeError {
    return Object.assign(new ForgeError(code, message), mayHaveRun !== undefined && { mayHaveRun });
  }
}

export function configError(origin: string, problem: string): ForgeError {
  return new ForgeError('CONFIG_INVALID', `${origin}: ${problem}`);
}

export function unknownMember(id: string): ForgeError {
  return new ForgeError('UNKNOWN_MEMBER', `No member has the id ${quote(id)}. "forge-cli node ls" lists them.`);
}

export type Outcome<Value = unknown> = { readonly value: Value } | { readonly failure: Failure };

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function failureOf(error: unknown): Failure {
  if (!(error instanceof ForgeError))
    return { code: 'INTERNAL', message: `${messageOf(error)}. This is a bug: please report it.` };
  const { code, message, mayHaveRun } = error;
  return mayHaveRun === undefined ? { code, message } : { code, message, mayHaveRun };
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
