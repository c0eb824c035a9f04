import { expose } from 'comlink';
import { type Outcome, outcomeOf } from '../../protocol/core/errors.js';
import type { Reply } from '../../protocol/core/operations.js';
import { Channel } from './channel.js';
import { systemClock } from './clocks.js';
import { endpointOf } from './endpoint.js';
import type { Actor, Port } from './platform.js';

/** About 65,000 events. */
const REPORT_QUEUE_BYTES = 16 * 1024 * 1024;

type Start = (options: never, host: Channel<never, unknown>) => Actor<object> | Promise<Actor<object>>;

export interface ActorServer {
  start(options: object): Promise<Outcome>;
  call(call: object): Promise<Outcome>;
  attach(peer: string, port: Port): void;
  close(): Promise<void>;
}

/** Offers an actor to its host by comlink. Its reports share that port, so none is overtaken by an answer. */
export function serve(start: Start, port: Port): void {
  const host = new Channel<never, unknown>(systemClock, undefined, REPORT_QUEUE_BYTES);
  let actor: Actor<object> | undefined;
  // On the next tick, or comlink would hand an exception back to the caller. It belongs to this thread.
  const answer = (run: (reply: Reply) => void): Promise<Outcome> =>
    new Promise((resolve) => process.nextTick(run, (outcome: Outcome) => host.afterFlush(() => resolve(outcome))));
  const server: ActorServer = {
    start: (options) =>
      answer((reply) =>
        outcomeOf(async () => {
          actor = await start(options as never, host);
        }).then(reply),
      ),
    call: (call) => answer((reply) => actor?.handle(call, reply)),
    attach: (peer, link) => process.nextTick(() => actor?.attach?.(peer, link)),
    close: async () => actor?.close?.(),
  };
  host.attach(port);
  expose(server, endpointOf(port));
}
