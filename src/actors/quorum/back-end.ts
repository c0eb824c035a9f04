import type { QuorumConfig } from '../../config/quorum-settings.js';
import type { Message, Received, Route } from '../../protocol/core/network.js';
import type { Emit, Identity } from '../../protocol/core/runtime.js';
import type { Notified, Observation, QuorumEvent, SourceOfTokens } from '../../protocol/quorum/io.js';
import type { QuorumCall } from '../../protocol/quorum/operations.js';
import type { QuorumOptions } from '../../protocol/quorum/quorum.js';
import type { QuorumBody } from '../../wire/quorum-envelope.js';
import type { Channel } from '../runtime/channel.js';
import type { Actor } from '../runtime/platform.js';

export type QuorumReport = Emit<QuorumEvent> | SourceOfTokens | Notified;

/** What either back end is started with. */
export interface QuorumStart<Config extends QuorumConfig = QuorumConfig>
  extends Identity,
    Pick<QuorumOptions, 'hasNewAddress' | 'deadSession'> {
  readonly config: Config;
  readonly dataDir: string | undefined;
}

export type QuorumHost = Pick<Channel<never, QuorumReport>, 'post' | 'postLatest'>;
export type SendToPeer = (route: Route, message: Message<QuorumBody>) => void;

/**
 * A node's quorum. It runs on the network actor's thread, since a hop between threads costs more than all that it does
 * for a message. So it must never block: its disk has a thread of its own.
 */
export interface BackEnd extends Omit<Actor<QuorumCall>, 'attach'> {
  receive(received: Received<QuorumBody>): void;
  observe(observation: Observation): void;
}

/** The default export of each back end's `actor.ts`. */
export type StartBackEnd = (options: QuorumStart, host: QuorumHost, send: SendToPeer) => BackEnd | Promise<BackEnd>;

/** The source of tokens is never dropped: it must reach the host before the first of them does. */
export function tellHost(host: QuorumHost, report: QuorumReport): void {
  if (report.type === 'tokenSource') host.postLatest(report.type, report);
  else host.post(report);
}
