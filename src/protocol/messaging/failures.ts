import type { ErrorCode, Failure } from '../core/errors.js';
import type { StreamEnd } from '../core/network.js';
import { type Abort, ANSWERED, type Answer, type Ask, type Request, type Respond } from './packets.js';

// The caller puts the topic and the member in front of these.

const failure = (code: ErrorCode, message: string): Failure => ({ code, message });

export const TIMED_OUT = failure(
  'TIMEOUT',
  'No answer came in time. Look for a slow handler or a paused process, or raise "timeoutMs".',
);
export const ABANDONED = failure('TIMEOUT', 'The caller is gone, and no longer waits for an answer.');
export const DEAD = failure('MEMBER_DEAD', 'That member is DEAD. Ask another.');
export const UNKNOWN = failure('UNKNOWN_MEMBER', 'No member has that id. "forge-cli node ls" lists them.');
export const STOPPING = failure('MEMBER_UNREACHABLE', 'That member is stopping. Ask another, or try again.');
export const STOPPED = failure('STOPPED', 'A node or a process on its way was stopped. Try again.');
export const DISCONNECTED = failure(
  'NOT_RUNNING',
  'The connection to the daemon was lost. See its log, and try again.',
);
export const PROCESS_LOST = failure(
  'HANDLER_FAILED',
  'The handler’s process has ended, or lost its daemon. Try again.',
);
export const NO_HANDLER = failure(
  'NO_HANDLER',
  'Nothing there handles it. Give that member a handler, or try again if it is starting or stopping.',
);
export const NO_OWNER = failure('LEASE_LOST', 'That process does not own the shard now. Try again.');

export const unhandled = ({ shard }: Request): Failure => (shard === undefined ? NO_HANDLER : NO_OWNER);

export function unreachable(end: StreamEnd): Failure {
  const cause =
    end === 'refused' ? 'refused the connection' : end === 'unreachable' ? 'cannot be reached' : 'was cut off';
  return failure('MEMBER_UNREACHABLE', `That member ${cause}. If it is running, see "forge-cli doctor".`);
}

/** Every failure of a message passes through here. */
export function failed({ code, message }: Failure, mayHaveRun: boolean): Answer & { readonly failure: Failure } {
  return { failure: { code, message, mayHaveRun } };
}

export function refuse(respond: Respond, reason: Failure): Abort {
  respond(failed(reason, false));
  return ANSWERED;
}

export const refuseAsStopped: Ask = (_, respond) => refuse(respond, STOPPED);
