import type { MessagePort } from 'node:worker_threads';
import type { QuorumConfig } from '../../config/quorum-settings.js';
import type { Outcome } from '../../protocol/core/errors.js';
import type { Answer, Asked, Emit, Identity } from '../../protocol/core/runtime.js';
import type { QuorumCommand, QuorumEvent, SourceOfTokens } from '../../protocol/quorum/io.js';

export type QuorumOrder = Asked<QuorumCommand>;
export type QuorumReport = Emit<QuorumEvent> | SourceOfTokens | Answer;

export interface QuorumStart<Config extends QuorumConfig = QuorumConfig> extends Identity {
  readonly config: Config;
  readonly dataDir: string | undefined;
}

/** What the rest of a node knows of its quorum: orders and gossip's view go in, reports come out. */
export interface QuorumActor {
  start(options: QuorumStart, host: MessagePort): Promise<Outcome<void>>;
  attachMembership(port: MessagePort): void;
  attachNetwork(port: MessagePort): void;
  /** Called before its thread is ended. */
  close(): Promise<void>;
}
