import { type MessagePort, workerData } from 'node:worker_threads';
import { expose } from 'comlink';
import type { RaftConfig } from '../../config/quorum.js';
import { ForgeError, messageOf, type Outcome, outcomeOf } from '../../protocol/errors.js';
import type { Received, Send } from '../../protocol/network.js';
import type { ViewUpdate } from '../../protocol/quorum/directory.js';
import type { QuorumEffect, QuorumInput } from '../../protocol/quorum/io.js';
import { Quorum } from '../../protocol/quorum/quorum.js';
import type { StoreWrite } from '../../protocol/quorum/raft/stored.js';
import type { QuorumBody } from '../../wire/codec.js';
import { pack, unpack } from '../../wire/quorum-codec.js';
import { Channel } from '../channel.js';
import { Driver } from '../driver.js';
import { endpointOf } from '../endpoint.js';
import { collectGarbageRegularly } from '../garbage.js';
import { uninterrupted } from '../guarded-worker.js';
import { leaseClockMs } from '../lease-clock.js';
import load from '../load.cjs';
import type { QuorumActor, QuorumOrder, QuorumReport, QuorumStart } from '../quorum-actor.js';
import type { RaftStore } from './store.js';

/** Owns the Raft log and its store, on a thread of its own, so that a slow disk never delays a heartbeat. */
class RaftActor implements QuorumActor {
  readonly #host = new Channel<QuorumOrder, QuorumReport>((order) => this.#driver.step(order));
  readonly #membership = new Channel<ViewUpdate, never>((update) => this.#driver.step(update));
  readonly #network = new Channel<Received<QuorumBody>, Send<QuorumBody>>((received) => this.#receive(received));
  #driver!: Driver<QuorumInput, QuorumEffect>;
  #store: RaftStore | undefined;

  start({ config, dataDir, ...identity }: QuorumStart<RaftConfig>, host: MessagePort): Promise<Outcome<void>> {
    return outcomeOf(async () => {
      this.#store = dataDir ? await openStore(dataDir) : undefined;
      const disk = { hasDisk: dataDir !== undefined, stored: this.#store?.load() };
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
    // The write blocks this thread. The messages of this turn go first, so that followers flush beside their leader.
    setImmediate(() => uninterrupted(() => this.#store && this.#driver.step(attempt(this.#store, write))));
  }
}

function attempt(store: RaftStore, write: StoreWrite): QuorumInput {
  try {
    store.write(write);
    return { type: 'stored' };
  } catch (error) {
    return { type: 'storeFailed', problem: messageOf(error) };
  }
}

async function openStore(dataDir: string): Promise<RaftStore> {
  const { RaftStore } = await load<typeof import('./store.js')>('./raft/store.js').catch((error) => {
    const cause = messageOf(error).split('\n')[0];
    throw new ForgeError(
      'CONFIG_INVALID',
      `"quorum.voters" needs the optional package lmdb (${cause}). Install with optional dependencies.`,
    );
  });
  return new RaftStore(dataDir);
}

collectGarbageRegularly();
expose(new RaftActor(), endpointOf(workerData));
