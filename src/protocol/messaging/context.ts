import type { Tags } from '../core/limits.js';
import type { Route } from '../core/network.js';
import type { Outbox } from '../core/runtime.js';
import type { Status } from '../membership/view/record.js';
import type { Packet, Turns } from './packets.js';

/** One frame of a stream between two members' routers. */
export interface MessagesBody {
  readonly type: 'messages';
  readonly frame: readonly Packet[];
}

export interface Listed {
  readonly id: string;
  readonly addr: string;
  readonly status: Status;
  readonly tags: Tags;
}

/** The view, as the router's thread has it. */
export interface Directory {
  get(id: string): Listed | undefined;
  values(): Iterable<Listed>;
}

export interface Close {
  readonly type: 'close';
  readonly route: Route;
}

export interface ToProcess {
  readonly type: 'toProcess';
  readonly process: number;
  readonly frame: readonly Packet[];
}

/** What the parts of a router may use. */
export interface RouterContext extends Turns {
  readonly runtime: Outbox<MessagesBody, never, Close | ToProcess>;
  readonly directory: Directory;
}
