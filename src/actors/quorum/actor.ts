import type { QuorumConfig } from '../../config/quorum-settings.js';
import type { Message, Received, Route } from '../../protocol/core/network.js';
import type { Reply } from '../../protocol/core/operations.js';
import type { Answer, Emit, Identity, Machine } from '../../protocol/core/runtime.js';
import type {
  Introduction,
  Notified,
  Observation,
  QuorumEffect,
  QuorumEvent,
  QuorumInput,
  SourceOfTokens,
} from '../../protocol/quorum/io.js';
import type { QuorumCall } from '../../protocol/quorum/operations.js';
import type { TokenSource } from '../../protocol/quorum/succession.js';
import type { QuorumBody } from '../../wire/fixed-envelope.js';
import { pack, unpack } from '../../wire/quorum-codec.js';
import type { Channel } from '../runtime/channel.js';
import { Driver } from '../runtime/driver.js';
import type { Clock } from '../runtime/platform.js';

export type QuorumReport = Emit<QuorumEvent> | SourceOfTokens | Notified;

export interface QuorumStart<Config extends QuorumConfig = QuorumConfig> extends Identity {
  readonly config: Config;
  readonly dataDir: string | undefined;
  readonly hasNewAddress: boolean;
  readonly deadSession?: string;
  readonly lastSource?: TokenSource;
}

/** What the quorum has of the network actor. */
export interface QuorumLinks {
  readonly host: Pick<Channel<never, QuorumReport>, 'post' | 'postLatest'>;
  send(route: Route, message: Message<QuorumBody>): void;
  introduce(introduction: Introduction): void;
}

/** A voter's disk, or the shared store. It answers each request once, and never within `ask`. */
export interface Store<Request = never> {
  ask(request: Request, reply: Reply): void;
  close?(): Promise<unknown>;
}

/** The default export of each back end's `start.ts`. */
export type StartQuorum = (options: QuorumStart, links: QuorumLinks) => QuorumActor | Promise<QuorumActor>;

/**
 * A node's quorum. It runs on the network actor's thread, since a hop between threads costs more than all that it does
 * for a message. So it must never block.
 */
export class QuorumActor {
  readonly #driver: Driver<QuorumInput, QuorumEffect>;

  constructor(
    clock: Clock,
    quorum: Machine<QuorumInput, QuorumEffect>,
    private readonly links: QuorumLinks,
    private readonly store: Store | undefined,
  ) {
    this.#driver = new Driver(clock, quorum, (effect) => this.#perform(effect));
    this.#driver.step({ type: 'tick' });
  }

  handle(call: QuorumCall, reply: Reply): void {
    this.#driver.call(call, reply);
  }

  receive({ type, route, message: packed }: Received<QuorumBody>): void {
    const message = unpack(packed);
    if (message) this.#driver.step({ type, route, message });
  }

  observe(observation: Observation): void {
    this.#driver.step(observation);
  }

  async close(): Promise<void> {
    await this.store?.close?.();
  }

  #perform(effect: Exclude<QuorumEffect, Answer>): void {
    const { links } = this;
    if (effect.type === 'send') links.send(effect.route, pack(effect.message));
    else if (effect.type === 'askStore')
      this.store?.ask(effect.request as never, (outcome) =>
        this.#driver.step({ type: 'storeAnswered', serial: effect.serial, outcome }),
      );
    else if (effect.type === 'introduce') links.introduce(effect);
    // It is never dropped: it must reach the host before the first token does.
    else if (effect.type === 'tokenSource') links.host.postLatest(effect.type, effect);
    else links.host.post(effect);
  }
}
