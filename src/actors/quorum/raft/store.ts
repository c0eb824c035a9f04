// Raft is safe only if a store never goes back unnoticed. Each write is one flushed transaction, under a checksum.
// A second file marks the last write, so a store that is behind its mark is known to be an old copy.

import { existsSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { open, type RootDatabase } from 'lmdb';
import { ForgeError, messageOf } from '../../../protocol/core/errors.js';
import type { LogCommand } from '../../../protocol/quorum/commands.js';
import type { Stored } from '../../../protocol/raft/stored.js';
import { replaceFileSync, writePrivateSync } from '../../../storage/replace-file.js';
import { storageError } from '../../../storage/storage-error.js';
import { prepareLockFile, withErrnoName } from './lmdb.js';
import { readRecords } from './read-records.js';
import { decode, type EncodedWrite, FORMAT_VERSION, recordOf } from './store-format.js';
import { nameWrite, parseWrite, WriteMark } from './write-mark.js';

/**
 * A voter's durable state in LMDB. This process maps only a file that it has written itself: the first write, and the
 * first after a failure, make a new one and rename it over the old. So damage that no read shows, as in the list of free
 * pages, never spreads; a migration is all or nothing; and a store that LMDB has given up on heals.
 */
export class RaftStore {
  readonly #path: string;
  readonly #mark: WriteMark;
  #db: RootDatabase | undefined;
  #writes = 0;
  #markedStore: number | undefined;

  constructor(dataDir: string) {
    this.#path = join(dataDir, 'raft.mdb');
    this.#mark = new WriteMark(join(dataDir, 'raft.mark'));
  }

  /** Nothing if this node has never been asked to vote. The file is made only by the first write. */
  load(): Stored<LogCommand> | undefined {
    if (!existsSync(this.#path)) return undefined;
    try {
      const records = readRecords(this.#path);
      const stored = decode(records, this.#path);
      this.#writes = parseWrite(new Map(records).get('lastWrite'))?.count ?? 0;
      return stored && this.#isBehindMark(stored) ? { ...stored, isRolledBack: true } : stored;
    } catch (error) {
      if (error instanceof ForgeError) throw error;
      const remedy =
        'Move it away, start the node, and make it a voter again with "forge-cli quorum remove" and "quorum add".';
      throw new ForgeError(
        'STATE_DAMAGED',
        `${this.#path} cannot be read (${messageOf(error)}), and was left as it is. ${remedy}`,
      );
    }
  }

  /** One transaction, flushed on the caller's thread: LMDB's own writer would queue on libuv's pool, behind the host's work. */
  write(write: EncodedWrite): void {
    const { store } = write;
    const name = nameWrite(store, ++this.#writes);
    try {
      if (this.#db) this.#commit(this.#db, write, name);
      else replaceFileSync(this.#path, (draft) => this.#create(draft, write, name));
      this.#mark.write(name);
      // A mark that named another store would discredit this one.
      if (store !== this.#markedStore) this.#mark.flush();
      this.#markedStore = store;
    } catch (error) {
      void this.#closeFile();
      throw storageError('write', this.#path, withErrnoName(error));
    }
  }

  async close(): Promise<void> {
    await this.#closeFile();
    this.#mark.close();
  }

  #isBehindMark({ hard }: Stored<LogCommand>): boolean {
    const name = this.#mark.read() ?? '';
    const mark = parseWrite(name);
    if (!mark || (mark.store === hard.store && mark.count <= this.#writes)) return false;
    // An older copy cannot hold the later write. If this file does, a flipped bit has led LMDB to an earlier page.
    if (readFileSync(this.#path).includes(name)) throw new Error('its last write cannot be reached');
    return true;
  }

  #create(draft: string, write: EncodedWrite, name: string): void {
    if (!write.isWhole) throw new Error('the first write does not hold the whole log');
    rmSync(`${draft}-lock`, { force: true });
    prepareLockFile(draft);
    writePrivateSync(draft, '');
    // With overlapping sync a commit returns before it is flushed, and Raft's answers must not.
    this.#db = open({ path: draft, overlappingSync: false });
    this.#commit(this.#db, write, name);
    renameSync(`${draft}-lock`, `${this.#path}-lock`);
  }

  #commit(db: RootDatabase, { isWhole, json }: EncodedWrite, name: string): void {
    db.transactionSync(() => {
      if (isWhole) {
        db.clearSync();
        db.putSync('format', FORMAT_VERSION);
      }
      db.putSync(this.#writes, recordOf(name, json));
      db.putSync('lastWrite', name);
    });
  }

  async #closeFile(): Promise<void> {
    const db = this.#db;
    this.#db = undefined;
    await db?.close().catch(() => undefined);
  }
}
