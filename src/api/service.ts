import type { WorkFigure } from '../actors/work/jobs.js';
import type { ForgeError } from '../protocol/core/errors.js';
import type { NodeEvent } from './events.js';
import type { Mirror } from './mirror.js';
import type { Caller } from './operations.js';
import type { SessionKind, Welcome } from './session/items.js';
import type { Sessions } from './session/sessions.js';

export interface Subscriber {
  event(event: NodeEvent): void;
  /** With an error if the node had to stop. */
  stopped?(error: ForgeError | undefined): void;
}

/** A node, as its control socket and its HTTP listener see it. */
export interface NodeService {
  readonly call: Caller;
  /** Returns how to end the subscription. */
  subscribe(subscriber: Subscriber): () => void;
  readonly mirror: Mirror;
  readonly sessions: Sessions;
  welcome(kind: SessionKind): Welcome;
  /** The work of every process that uses it. */
  readonly figures: readonly WorkFigure[];
  /** False while it starts, and while its membership actor is being restarted. */
  readonly isRunning: boolean;
  readonly stopReason: ForgeError | undefined;
}
