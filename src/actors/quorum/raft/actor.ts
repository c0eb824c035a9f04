import { type MessagePort, workerData } from 'node:worker_threads';
import { expose } from 'comlink';
import type { RaftConfig } from '../../../config/quorum-settings.js';
import { messageOf, type Outcome, outcomeOf } from '../../../protocol/core/errors.js';
import type { Received, Send } from '../../../protocol/core/network.js';
import type { ViewUpdate } from '../../../protocol/membership/view/feed.js';
import type { QuorumEffect, QuorumInput } from '../../../protocol/quorum/io.js';
import { Quorum } from '../../../protocol/quorum/quorum.js';
import type { StoreWrite } from '../../../protocol/raft/stored.js';
import type { QuorumBody } from '../../../wire/codec.js';
import { pack, unpack } from '../../../wire/quorum-codec.js';
import { Channel } from '../../runtime/channel.js';
import { leaseClockMs } from '../../runtime/clocks.js';
import { Driver } from '../../runtime/driver.js';
import { endpointOf } from '../../runtime/endpoint.js';
import { collectGarbageRegularly } from '../../runtime/garbage.js';
import type { QuorumActor, QuorumOrder, QuorumReport, QuorumStart } from '../options.js';
import { StoreClient } from './store-client.js';

/** Owns the Raft log, on a thread of its own, so that the quorum's work never delays gossip. */
class RaftActor implements QuorumActor {
  readonly #host = new Channel<QuorumOrder, QuorumReport>((order) => this.#driver.step(order));
  readonly #membership = new Channel<ViewUpdate, never>((update) => this.#driver.step(update));
  readonly #network = new Channel<Received<QuorumBody>, Send<QuorumBody>>((received) => this.#receive(received));
  #driver!: Driver<QuorumInput, QuorumEffect>;
  #store: StoreClient | undefined;

  start({ config, dataDir, ...identity }: QuorumStart<RaftConfig>, host: MessagePort): Promise<Outcome<void>> {
    return outcomeOf(async () => {
      this.#store = dataDir ? new StoreClient(dataDir) : undefined;
      const disk = {
        hasDisk: dataDir !== undefined,
        stored: await this.#store?.load(config.voters.includes(identity.id)),
      };
      const options = { ...identity, ...disk, settings: config, wallClockMs: Date.now() };
      this.#driver = new Driver(
        new Quorum(options, Math.random, leaseClockMs()),
        (effect) => this.#perform(effect),
        leaseClockMs,
      );
      this.#host.attach(host);
      this.#driver.step({ type: 'tick' });
    });
  }

  attachMembership(port: MessagePort): void {
    this.#membership.attach(port);
  }

  attachNetwork(port: MessagePort): void {
    this.#network.attach(port);
  }

  async close(): Promise<void> {
    const store = this.#store;
    this.#store = undefined;
    await store?.close();
  }

  #receive(received: Received<QuorumBody>): void {
    const message = unpack(received.message);
    if (message) this.#driver.step({ ...received, message });
  }

  #perform(effect: QuorumEffect): void {
    if (effect.type === 'send') {
      const message = pack(effect.message);
      this.#network.post({ ...effect, message }, message.body.bytes.length);
    } else if (effect.type === 'store') {
      this.#write(effect.write);
    } else if (effect.type === 'answer') {
      this.#host.postLatest(effect.ticket, effect);
    } else if (effect.type === 'tokenSource') {
      this.#host.postLatest(effect.type, effect);
    } else if (effect.type === 'emit') {
      this.#host.post(effect);
    }
  }

  #write(write: StoreWrite): void {
    void this.#store?.write(write).then(
      () => this.#driver.step({ type: 'stored' }),
      (error) => this.#driver.step({ type: 'storeFailed', problem: messageOf(error) }),
    );
  }
}

collectGarbageRegularly();
expose(new RaftActor(), endpointOf(workerData));
