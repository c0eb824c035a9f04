import { failureOf, outcomeOf, unwrap } from '../../protocol/core/errors.js';
import type { StoreSettings } from '../../protocol/quorum/settings.js';
import { quorumOnStore } from '../../protocol/quorum/store/back-end.js';
import type { StoreRequest } from '../../protocol/quorum/store/head.js';
import { decodeAnswer, encodeRequest, type TextRequest, type TextSwap } from '../../wire/store-codec.js';
import { leaseClock } from '../runtime/clocks.js';
import { QuorumActor, type QuorumLinks, type QuorumStart, type Store } from './actor.js';

/** All that a shared store must do (protocol/quorum/store/head.ts). Each call ends in bounded time. */
export interface SharedStore {
  readHead(): Promise<string | undefined>;
  readLog(range: { readonly first: number; readonly last: number }): Promise<string[]>;
  swap(swap: TextSwap): Promise<boolean>;
  close?(): Promise<unknown>;
}

/** Gives the protocol a store that knows only text. */
export function decoding(store: Store<TextRequest>): Store<StoreRequest> {
  return {
    ask: (request, reply) =>
      store.ask(encodeRequest(request), (outcome) => {
        let value: unknown;
        try {
          value = decodeAnswer(request, unwrap(outcome));
        } catch (error) {
          return reply({ failure: failureOf(error) });
        }
        reply({ value });
      }),
  };
}

export function startOnStore(
  { config, ...identity }: Omit<QuorumStart, 'config'> & { readonly config: StoreSettings },
  links: QuorumLinks,
  store: SharedStore,
): QuorumActor {
  const options = { ...identity, settings: config, wallClockMs: () => Date.now() };
  // On the next tick, so that an exception in the step ends this thread whatever the host does about rejections.
  const { ask } = decoding({
    ask: (request, reply) =>
      void outcomeOf(() => store[request.type](request as never) as unknown).then((outcome) =>
        process.nextTick(reply, outcome),
      ),
  });
  const quorum = quorumOnStore(options, Math.random, leaseClock.nowMs);
  return new QuorumActor(leaseClock, quorum, links, { ask, close: async () => store.close?.() });
}
