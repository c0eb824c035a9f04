import type { QuorumConfig } from '../../config/quorum-settings.js';
import type { Emit, Identity } from '../../protocol/core/runtime.js';
import type { QuorumEvent, SourceOfTokens } from '../../protocol/quorum/io.js';
import type { Channel } from '../runtime/channel.js';

export type QuorumReport = Emit<QuorumEvent> | SourceOfTokens;

/** What either back end's actor is started with. */
export interface QuorumStart<Config extends QuorumConfig = QuorumConfig> extends Identity {
  readonly config: Config;
  readonly dataDir: string | undefined;
}

export type QuorumHost = Channel<never, QuorumReport>;

/** The source of tokens is never dropped: it must reach the host before the first of them does. */
export function tellHost(host: QuorumHost, report: QuorumReport): void {
  if (report.type === 'tokenSource') host.postLatest(report.type, report);
  else host.post(report);
}
