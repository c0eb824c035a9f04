import type { Failure } from '../../core/errors.js';
import type { Outbox } from '../../core/runtime.js';
import type { Contacts } from './contacts.js';
import type { ViewChanged } from './feed.js';
import type { GossipBody } from './messages.js';
import type { Onsets } from './onsets.js';
import type { MembershipSettings } from './settings.js';
import type { Table } from './table.js';

export type ComponentEffect =
  | ViewChanged
  /** The dialled streams to hold open although idle. */
  | { readonly type: 'keep'; readonly addrs: readonly string[] }
  | { readonly type: 'resolve'; readonly seed: string }
  | { readonly type: 'assess'; readonly tick: number; readonly figures: Float64Array }
  /** The node must not go on. */
  | { readonly type: 'halt'; readonly failure: Failure };

/** What every component of the membership machine may use. */
export interface Context<Body = GossipBody, Effect = ComponentEffect> {
  readonly runtime: Outbox<Body, never, Effect>;
  readonly settings: MembershipSettings;
  readonly table: Table;
  readonly contacts: Contacts;
  readonly onsets: Onsets;
}
