import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { ForgeError, failureOf } from '../../../protocol/core/errors.js';
import type { Reply } from '../../../protocol/core/operations.js';
import type { LogCommand } from '../../../protocol/quorum/commands.js';
import type { Stored, StoreWrite } from '../../../protocol/raft/stored.js';
import { ACTORS } from '../../definitions.js';
import { ActorThread } from '../../runtime/actor-thread.js';
import { systemClock } from '../../runtime/clocks.js';
import { OpenCalls } from '../../runtime/open-calls.js';
import { promised } from '../../runtime/platform.js';
import type { Store } from '../actor.js';
import { lmdbMissing } from './lmdb.js';
import type { StoreCall } from './store-actor.js';
import { encode } from './store-format.js';

/** The quorum's end of its store. A node that has never been asked to vote has no store, and starts no thread for one. */
export class StoreClient implements Store<StoreWrite<LogCommand>> {
  readonly #deadlines: OpenCalls;
  /** The first is under way. One that has stalled stays there, and its retry waits. */
  readonly #writes: (() => void)[] = [];
  #thread: ActorThread | undefined;
  #isClosed = false;

  constructor(private readonly dataDir: string) {
    const message = `The disk under ${dataDir} has stalled. Look at the kernel’s log.`;
    this.#deadlines = new OpenCalls(systemClock, { code: 'STORAGE_FAILED', message });
    try {
      createRequire(import.meta.url).resolve('lmdb');
    } catch (error) {
      throw lmdbMissing(error);
    }
  }

  /** A listed voter starts the thread even with no store yet, so that an LMDB that cannot load stops its start. */
  async load(isListed: boolean): Promise<Stored<LogCommand> | undefined> {
    if (!isListed && !existsSync(join(this.dataDir, 'raft.mdb'))) return undefined;
    return promised((reply) => this.#call({ type: 'load' }, reply as Reply));
  }

  ask(write: StoreWrite<LogCommand>, reply: Reply): void {
    const begin = (): void => {
      if (this.#isClosed) return;
      const settle = this.#deadlines.open(reply);
      this.#call({ type: 'write', write: encode(write) }, (outcome) => {
        this.#writes.shift();
        this.#writes[0]?.();
        settle(outcome);
      });
    };
    if (this.#writes.push(begin) === 1) begin();
  }

  close(): Promise<void> {
    this.#isClosed = true;
    return new Promise((resolve) => (this.#thread ? this.#thread.end(resolve) : resolve()));
  }

  /** One at a time. */
  #call(call: StoreCall, reply: Reply): void {
    if (this.#thread) this.#thread.call(call, reply);
    else
      this.#start().then(
        (thread) => thread.call(call, reply),
        (error) => reply({ failure: failureOf(error) }),
      );
  }

  async #start(): Promise<ActorThread> {
    const thread = ActorThread.spawn(ACTORS.store, {
      report: () => undefined,
      // Its death ends the network actor too, which is restarted from what is on disk.
      died: (failure) => {
        throw ForgeError.from(failure);
      },
    });
    this.#thread = thread;
    await promised((reply) => thread.start({ dataDir: this.dataDir }, reply)).catch((error) => {
      // Node remembers a module that failed to load, so the next try needs a new thread.
      this.#thread = undefined;
      thread.end(() => undefined);
      throw error;
    });
    return thread;
  }
}
