import type { Failure } from '../core/errors.js';
import type { Tags } from '../core/limits.js';
import type { Timer } from '../core/timers.js';

export const MAX_BODY_BYTES = 1024 * 1024;
export const DEFAULT_TIMEOUT_MS = 10_000;
export const MAX_TIMEOUT_MS = 86_400_000;
/** Of a request to a shard. */
export const MAX_KEY_BYTES = 4096;
/** Further members wait their turn, so a broadcast to any number of them stays within these. */
export const MAX_DIALLED_LINKS = 256;
export const MAX_ACCEPTED_LINKS = 1024;
/** How long a stop waits for the messages that are under way. */
export const DRAIN_MS = 2000;
/** How long it then waits for each `bye` to be answered. A socket that is closed sooner may lose it unread. */
export const PARTING_MS = 500;

/** Its body is a binary string, and only the two processes at the ends read it. */
export interface Request {
  readonly topic: string;
  readonly body: string;
  /** On the way to a router, the member that it is for. On the way to a handler, the member that it is from. */
  readonly member?: string;
  /** It is for every process that has a handler, and not for one of them. */
  readonly isBroadcast?: boolean;
  readonly tags?: Tags;
  readonly key?: string;
  readonly shard?: number;
}

/** A broadcast has one for each handler, and an empty one if no member has its tags. */
export interface Answer {
  readonly member?: string;
  readonly body?: string;
  readonly failure?: Failure;
  readonly hasMore?: boolean;
}

export type Respond = (answer: Answer) => void;

/**
 * Gives a request up. Unless it has had its last answer, that comes at once, with this failure. If the asker `isPatient`,
 * it comes from the next hop instead, which knows better how far the request got.
 */
export type Abort = (failure: Failure, isPatient?: boolean) => void;

/** One hop of a request's way. It may respond before it returns. */
export type Ask = (request: Request, respond: Respond) => Abort;

export const ANSWERED: Abort = () => undefined;

export type Packet =
  | ({ readonly type: 'request'; readonly id: number } & Request)
  | ({ readonly type: 'answer'; readonly id: number } & Answer)
  | { readonly type: 'cancel'; readonly id: number }
  /** The start of the next packet's body. */
  | { readonly type: 'part'; readonly body: string }
  /** A process has gained or lost its handler. */
  | { readonly type: 'topic'; readonly topic: string; readonly isHandled: boolean }
  /** So many more bytes have been sent. Each `mark` is answered by an `ack`. */
  | { readonly type: 'mark'; readonly bytes: number }
  | { readonly type: 'ack'; readonly bytes: number }
  /** Opens a stream between members, and is answered in kind. */
  | { readonly type: 'hello' }
  /** The last packet, answered in kind. No request that is still unanswered has reached a handler, or ever will. */
  | { readonly type: 'bye' };

export interface Reviewable {
  review(): void;
}

/** What the parts of a router or an endpoint have of it. */
export interface Turns {
  readonly nowMs: number;
  after(delayMs: number, action: () => void): Timer;
  /** At the end of this turn, so that all that it has brought shares a frame. */
  reviewSoon(part: Reviewable): void;
}
