import type { RaftConfig } from '../../../config/quorum-settings.js';
import type { Received, Send } from '../../../protocol/core/network.js';
import type { Reply } from '../../../protocol/core/operations.js';
import type { Answer, Machine } from '../../../protocol/core/runtime.js';
import type { ViewChanged } from '../../../protocol/membership/view/feed.js';
import type { LogCommand } from '../../../protocol/quorum/commands.js';
import type { QuorumEffect, QuorumInput } from '../../../protocol/quorum/io.js';
import type { QuorumCall } from '../../../protocol/quorum/operations.js';
import { Quorum } from '../../../protocol/quorum/quorum.js';
import type { StoreWrite } from '../../../protocol/raft/stored.js';
import type { QuorumBody } from '../../../wire/codec.js';
import { pack, unpack } from '../../../wire/quorum-codec.js';
import { Channel } from '../../runtime/channel.js';
import { leaseClock } from '../../runtime/clocks.js';
import { Driver } from '../../runtime/driver.js';
import type { Actor, Clock, Port } from '../../runtime/platform.js';
import { type QuorumHost, type QuorumStart, tellHost } from '../options.js';
import { StoreClient } from './store-client.js';

/** Where a voter's writes go. */
export interface VoterStore {
  /** Replies once it has been flushed. */
  write(write: StoreWrite<LogCommand>, reply: Reply): void;
  close?(): Promise<void>;
}

/** Owns the Raft log, on a thread of its own, so that the quorum's work never delays gossip. */
export class RaftActor implements Actor<QuorumCall> {
  readonly #driver: Driver<QuorumInput, QuorumEffect>;
  readonly #membership: Channel<ViewChanged, never>;
  readonly #network: Channel<Received<QuorumBody>, Send<QuorumBody>>;

  constructor(
    clock: Clock,
    quorum: Machine<QuorumInput, QuorumEffect>,
    private readonly host: QuorumHost,
    private readonly store: VoterStore | undefined,
  ) {
    this.#membership = new Channel(clock, (change) => this.#driver.step(change));
    this.#network = new Channel(clock, (received) => {
      const message = unpack(received.message);
      if (message) this.#driver.step({ ...received, message });
    });
    this.#driver = new Driver(clock, quorum, (effect) => this.#perform(effect));
    this.#driver.step({ type: 'tick' });
  }

  handle(call: QuorumCall, reply: Reply): void {
    this.#driver.call(call, reply);
  }

  attach(peer: string, port: Port): void {
    (peer === 'network' ? this.#network : this.#membership).attach(port);
  }

  async close(): Promise<void> {
    await this.store?.close?.();
  }

  #perform(effect: Exclude<QuorumEffect, Answer>): void {
    if (effect.type === 'send') {
      const message = pack(effect.message);
      this.#network.post({ ...effect, message }, message.body.bytes.length);
    } else if (effect.type === 'store') {
      this.store?.write(effect.write, (outcome) =>
        this.#driver.step(
          'value' in outcome ? { type: 'stored' } : { type: 'storeFailed', problem: outcome.failure.message },
        ),
      );
    } else {
      tellHost(this.host, effect);
    }
  }
}

export default async function start(
  { config, dataDir, ...identity }: QuorumStart<RaftConfig>,
  host: QuorumHost,
): Promise<RaftActor> {
  const store = dataDir ? new StoreClient(dataDir) : undefined;
  const stored = await store?.load(config.voters.includes(identity.id));
  const options = { ...identity, hasDisk: store !== undefined, stored, settings: config, wallClockMs: Date.now() };
  return new RaftActor(leaseClock, new Quorum(options, Math.random, leaseClock.nowMs), host, store);
}
