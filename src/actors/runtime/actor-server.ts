import { expose } from 'comlink';
import { type Outcome, outcomeOf } from '../../protocol/core/errors.js';
import { Channel } from './channel.js';
import { systemClock } from './clocks.js';
import { endpointOf } from './endpoint.js';
import type { Actor, Port } from './platform.js';

/** About 65,000 events. */
const REPORT_QUEUE_BYTES = 16 * 1024 * 1024;

type Start = (options: never, host: Channel<never, unknown>) => Actor<object> | Promise<Actor<object>>;

export interface ActorServer {
  start(options: object): Promise<Outcome>;
  attach(port: Port, to: string): void;
  close(): Promise<void>;
}

/** A call, or its answer. These go round comlink, whose ids, proxies and promises took a tenth of a lease's time. */
export interface Numbered<Body> {
  readonly serial?: number;
  readonly body?: Body;
}

/** Offers an actor to its host. Its reports share that port, so none is overtaken by an answer. */
export function serve(start: Start, port: Port): void {
  const host = new Channel<never, unknown>(systemClock, undefined, REPORT_QUEUE_BYTES);
  let actor: Actor<object> | undefined;
  const server: ActorServer = {
    async start(options) {
      const outcome = await outcomeOf(async () => {
        actor = await start(options as never, host);
      });
      await new Promise<void>((resolve) => host.afterFlush(resolve));
      return outcome;
    },
    // On the next tick, or comlink would hand an exception back to the caller. It belongs to this thread.
    attach: (link, to) => process.nextTick(() => actor?.attach?.(link, to)),
    close: async () => actor?.close?.(),
  };
  host.attach(port);
  expose(server, endpointOf(port));
  port.on('message', ({ serial, body }: Numbered<object>) => {
    if (serial)
      actor?.handle(body as object, (outcome) => host.afterFlush(() => port.postMessage({ serial, body: outcome })));
  });
}
