import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { ForgeError, unwrap } from '../../../protocol/core/errors.js';
import type { Stored, StoreWrite } from '../../../protocol/raft/stored.js';
import { Thread } from '../../runtime/thread.js';
import { lmdbMissing } from './lmdb.js';
import type { StoreActor } from './store-actor.js';

/** The Raft actor's end of its store. A node that has never been asked to vote has no store, and starts no thread for one. */
export class StoreClient {
  readonly #dataDir: string;
  #thread: Thread<StoreActor> | undefined;
  #lastWrite: Promise<unknown> | undefined;

  constructor(dataDir: string) {
    this.#dataDir = dataDir;
    try {
      createRequire(import.meta.url).resolve('lmdb');
    } catch (error) {
      throw lmdbMissing(error);
    }
  }

  /** A listed voter starts the thread even with no store yet, so that an LMDB that cannot load stops its start. */
  async load(isListed: boolean): Promise<Stored | undefined> {
    if (!isListed && !existsSync(join(this.#dataDir, 'raft.mdb'))) return undefined;
    return unwrap(await this.#started.call((store) => store.load(this.#dataDir)));
  }

  /** Resolves once it has been flushed. */
  async write(write: StoreWrite): Promise<void> {
    // One that timed out is still under way, and retries must not pile up behind it.
    await this.#lastWrite;
    const outcome = await this.#started
      .call((store) => {
        const writing = store.write(this.#dataDir, write);
        this.#lastWrite = writing;
        return writing;
      })
      .catch((error: ForgeError) => {
        if (error.code !== 'TIMEOUT') throw error;
        throw new ForgeError(
          'STORAGE_FAILED',
          `The disk under ${this.#dataDir} has stalled. Look at the kernel’s log.`,
        );
      });
    if ('failure' in outcome && outcome.failure.code === 'CONFIG_INVALID') {
      // Node remembers a module that failed to load, so the next try needs a new thread.
      await this.#thread?.terminate(ForgeError.from(outcome.failure));
      this.#thread = undefined;
    }
    unwrap(outcome);
  }

  async close(): Promise<void> {
    await this.#thread?.call((store) => store.close());
  }

  get #started(): Thread<StoreActor> {
    // Its death ends the Raft actor too, which is restarted from what is on disk.
    this.#thread ??= Thread.start('store', (error) => {
      throw error;
    });
    return this.#thread;
  }
}
