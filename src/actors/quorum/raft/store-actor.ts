import { workerData } from 'node:worker_threads';
import { expose } from 'comlink';
import { type Outcome, outcomeOf } from '../../../protocol/core/errors.js';
import type { Stored, StoreWrite } from '../../../protocol/raft/stored.js';
import { endpointOf } from '../../runtime/endpoint.js';
import { collectGarbageRegularly } from '../../runtime/garbage.js';
import { uninterrupted } from '../../runtime/guarded-worker.js';
import load from '../../runtime/load.cjs';
import { lmdbMissing } from './lmdb.js';
import type { RaftStore } from './store.js';

/** Owns a voter's store. A flush blocks this thread alone, so a stalled disk holds up no heartbeat and no renewal. */
export class StoreActor {
  #store: RaftStore | undefined;

  load(dataDir: string): Promise<Outcome<Stored | undefined>> {
    return outcomeOf(async () => (await this.#open(dataDir)).load());
  }

  write(dataDir: string, write: StoreWrite): Promise<Outcome<void>> {
    return outcomeOf(async () => {
      const store = await this.#open(dataDir);
      uninterrupted(() => store.write(write));
    });
  }

  async close(): Promise<void> {
    await this.#store?.close();
  }

  async #open(dataDir: string): Promise<RaftStore> {
    if (this.#store) return this.#store;
    // Ending a thread while it loads an addon aborts the process.
    const { RaftStore } = await uninterrupted(() => load<typeof import('./store.js')>('../quorum/raft/store.js')).catch(
      (error) => {
        throw lmdbMissing(error);
      },
    );
    this.#store ??= new RaftStore(dataDir);
    return this.#store;
  }
}

collectGarbageRegularly();
expose(new StoreActor(), endpointOf(workerData));
