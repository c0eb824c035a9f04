import type { ViewReplica } from '../membership/view/feed.js';
import type { QuorumRuntime } from './io.js';
import type { RaftSettings } from './settings.js';

/** What every part of the quorum machine may use. */
export interface Context {
  readonly runtime: QuorumRuntime;
  readonly settings: RaftSettings;
  readonly view: ViewReplica;
}
