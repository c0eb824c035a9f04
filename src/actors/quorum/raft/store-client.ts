import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { ForgeError, type Outcome, outcomeOf } from '../../../protocol/core/errors.js';
import type { Reply } from '../../../protocol/core/operations.js';
import type { LogCommand } from '../../../protocol/quorum/commands.js';
import type { Stored, StoreWrite } from '../../../protocol/raft/stored.js';
import { ACTORS } from '../../definitions.js';
import { ActorThread } from '../../runtime/actor-thread.js';
import { systemClock } from '../../runtime/clocks.js';
import { deadlineAfter, promised } from '../../runtime/platform.js';
import { lmdbMissing } from './lmdb.js';
import type { StoreCall } from './store-actor.js';

const STALL_MS = 20_000;

/** The Raft actor's end of its store. A node that has never been asked to vote has no store, and starts no thread for one. */
export class StoreClient {
  #thread: Promise<ActorThread> | undefined;
  #lastWrite: Promise<unknown> = Promise.resolve();
  #isClosed = false;

  constructor(private readonly dataDir: string) {
    try {
      createRequire(import.meta.url).resolve('lmdb');
    } catch (error) {
      throw lmdbMissing(error);
    }
  }

  /** A listed voter starts the thread even with no store yet, so that an LMDB that cannot load stops its start. */
  async load(isListed: boolean): Promise<Stored<LogCommand> | undefined> {
    if (!isListed && !existsSync(join(this.dataDir, 'raft.mdb'))) return undefined;
    return this.#call({ type: 'load' });
  }

  write(write: StoreWrite<LogCommand>, reply: Reply): void {
    const message = `The disk under ${this.dataDir} has stalled. Look at the kernel’s log.`;
    // One that has stalled is still under way, and retries must not pile up behind it.
    this.#lastWrite = this.#lastWrite.then(async () => {
      if (this.#isClosed) return;
      const writing = outcomeOf(() => this.#call({ type: 'write', write }));
      void new Promise<Outcome>((resolve) => {
        const deadline = deadlineAfter(systemClock, STALL_MS, () =>
          resolve({ failure: { code: 'STORAGE_FAILED', message } }),
        );
        void writing.then(resolve).then(deadline.cancel);
      }).then(reply);
      await writing;
    });
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#lastWrite;
    const thread = await this.#thread;
    if (thread) await new Promise<void>((resolve) => thread.end(resolve));
  }

  async #call<Result>(call: StoreCall): Promise<Result> {
    this.#thread ??= this.#start();
    const thread = await this.#thread;
    return (await promised<unknown>((reply) => thread.call(call, reply))) as Result;
  }

  async #start(): Promise<ActorThread> {
    const thread = ActorThread.spawn(ACTORS.store, {
      report: () => undefined,
      // Its death ends the Raft actor too, which is restarted from what is on disk.
      died: (failure) => {
        throw ForgeError.from(failure);
      },
    });
    await promised((reply) => thread.start({ dataDir: this.dataDir }, reply)).catch((error) => {
      // Node remembers a module that failed to load, so the next try needs a new thread.
      this.#thread = undefined;
      thread.end(() => undefined);
      throw error;
    });
    return thread;
  }
}
