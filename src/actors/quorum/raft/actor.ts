import type { RaftConfig } from '../../../config/quorum-settings.js';
import type { Received } from '../../../protocol/core/network.js';
import type { Reply } from '../../../protocol/core/operations.js';
import type { Answer, Machine } from '../../../protocol/core/runtime.js';
import type { LogCommand } from '../../../protocol/quorum/commands.js';
import type { Observation, QuorumEffect, QuorumInput } from '../../../protocol/quorum/io.js';
import type { QuorumCall } from '../../../protocol/quorum/operations.js';
import { Quorum } from '../../../protocol/quorum/quorum.js';
import type { StoreWrite } from '../../../protocol/raft/stored.js';
import { pack, unpack } from '../../../wire/quorum-codec.js';
import type { QuorumBody } from '../../../wire/quorum-envelope.js';
import { leaseClock } from '../../runtime/clocks.js';
import { Driver } from '../../runtime/driver.js';
import type { Clock } from '../../runtime/platform.js';
import { type BackEnd, type QuorumHost, type QuorumStart, type SendToPeer, tellHost } from '../back-end.js';
import { StoreClient } from './store-client.js';

/** Where a voter's writes go. */
export interface VoterStore {
  /** Replies once it has been flushed. */
  write(write: StoreWrite<LogCommand>, reply: Reply): void;
  close?(): Promise<void>;
}

/** The quorum on embedded voters. */
export class RaftActor implements BackEnd {
  readonly #driver: Driver<QuorumInput, QuorumEffect>;

  constructor(
    clock: Clock,
    quorum: Machine<QuorumInput, QuorumEffect>,
    private readonly host: QuorumHost,
    private readonly send: SendToPeer,
    private readonly store: VoterStore | undefined,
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
    if (effect.type === 'send') {
      this.send(effect.route, pack(effect.message));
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
  send: SendToPeer,
): Promise<RaftActor> {
  const store = dataDir ? new StoreClient(dataDir) : undefined;
  const stored = await store?.load(config.voters.includes(identity.id));
  const options = { ...identity, hasDisk: store !== undefined, stored, settings: config, wallClockMs: Date.now() };
  return new RaftActor(leaseClock, new Quorum(options, Math.random, leaseClock.nowMs), host, send, store);
}
