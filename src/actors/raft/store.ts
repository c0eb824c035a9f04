import { spawnSync } from 'node:child_process';
import { accessSync, constants, existsSync } from 'node:fs';
import { open as openFile, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { open, type RootDatabase } from 'lmdb';
import { ForgeError, messageOf } from '../../protocol/errors.js';
import { type Entry, NO_SNAPSHOT, type Stored, type StoreWrite } from '../../protocol/quorum/raft/stored.js';
import { otherFormatError, storageError } from '../../storage/storage-error.js';

const FORMAT_VERSION = 1;
const TRIAL = fileURLToPath(new URL('./store-trial.js', import.meta.url));
const TRIAL_DEADLINE_MS = 15_000;
/** These come from outside, and say nothing about the store. */
const INTERRUPTIONS = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGKILL'];
/** More than LMDB's lock file takes. */
const LOCK_BYTES = 16 * 1024;

/** A voter's durable state in LMDB: `format`, `hard`, `snapshot`, and each entry under its index. */
export class RaftStore {
  readonly #path: string;
  #db: RootDatabase | undefined;
  /** The indexes that the entries on disk run between. */
  #held = { first: 1, last: 0 };

  constructor(dataDir: string) {
    this.#path = join(dataDir, 'raft.mdb');
  }

  /** Nothing if this node has never been asked to vote. The file is made only by the first write. */
  load(): Stored | undefined {
    if (!existsSync(this.#path)) return undefined;
    const damage = this.#findDamage();
    try {
      if (damage) throw new Error(damage);
      this.#db = openDatabase(this.#path);
      return this.#read(this.#db);
    } catch (error) {
      if (error instanceof ForgeError) throw error;
      const mend =
        'Move it away, start the node, and make it a voter again with "forge-cli quorum remove" and "quorum add".';
      throw new ForgeError(
        'STATE_DAMAGED',
        `${this.#path} cannot be read (${messageOf(error)}), and was left as it is. ${mend}`,
      );
    }
  }

  /** One transaction, which resolves once it has been flushed. */
  async write({ hard, snapshot, firstIndex, entries }: StoreWrite): Promise<void> {
    const { first, last } = this.#held;
    const held = { first: snapshot ? snapshot.index + 1 : first, last: firstIndex + entries.length - 1 };
    try {
      this.#db ??= await this.#create();
      const db = this.#db;
      await db.batch(() => {
        void db.put('hard', hard);
        if (snapshot) void db.put('snapshot', snapshot);
        for (let index = first; index <= last && index < held.first; index++) void db.remove(index);
        for (let index = Math.max(first, held.last + 1); index <= last; index++) void db.remove(index);
        for (const [offset, entry] of entries.entries()) void db.put(firstIndex + offset, entry);
      });
      this.#held = held;
    } catch (error) {
      const cause = await (error as { commitError?: Promise<never> }).commitError?.catch((reason) => reason);
      throw storageError('write', this.#path, cause ?? error);
    }
  }

  async close(): Promise<void> {
    await this.#db?.close();
  }

  #findDamage(): string | undefined {
    try {
      accessSync(this.#path, constants.R_OK | constants.W_OK);
      // The host's own Node flags, such as a preloaded agent, have no place there.
      const options = {
        encoding: 'utf8',
        timeout: TRIAL_DEADLINE_MS,
        env: { ...process.env, NODE_OPTIONS: '' },
      } as const;
      const { error, status, signal, stdout } = spawnSync(process.execPath, [TRIAL, this.#path], options);
      if (error) throw error;
      if (signal && INTERRUPTIONS.includes(signal)) throw new Error(`its check was interrupted by ${signal}`);
      return status === 0 ? undefined : stdout || 'it is cut short or garbled';
    } catch (error) {
      throw storageError('read', this.#path, error);
    }
  }

  /** Made under another name, so that neither a crash nor a full disk leaves a store that looks damaged. */
  async #create(): Promise<RootDatabase> {
    const draftPath = `${this.#path}.new`;
    await rm(draftPath, { force: true });
    // LMDB would leave its lock file sparse and map it, which on a full disk ends the process.
    await writeFile(`${draftPath}-lock`, new Uint8Array(LOCK_BYTES));
    const draft = openDatabase(draftPath);
    await draft.put('format', FORMAT_VERSION).finally(() => draft.close());
    await rename(`${draftPath}-lock`, `${this.#path}-lock`);
    await rename(draftPath, this.#path);
    // A new file is durable only once its directory is.
    const directory = await openFile(dirname(this.#path));
    await directory.sync().finally(() => directory.close());
    return openDatabase(this.#path);
  }

  #read(db: RootDatabase): Stored | undefined {
    const format = db.get('format');
    if (typeof format !== 'number') throw new Error('it has no format version');
    if (format !== FORMAT_VERSION) {
      throw otherFormatError(this.#path, format, FORMAT_VERSION);
    }
    const hard = db.get('hard');
    if (!hard) return undefined;
    const snapshot = db.get('snapshot') ?? NO_SNAPSHOT;
    const rows = [...db.getRange({ start: 0, end: Number.MAX_SAFE_INTEGER })];
    if (rows.some(({ key }, offset) => key !== snapshot.index + 1 + offset)) throw new Error('its log has a gap');
    this.#held = { first: snapshot.index + 1, last: snapshot.index + rows.length };
    return { hard, snapshot, entries: rows.map(({ value }): Entry => value) };
  }
}

function openDatabase(path: string): RootDatabase {
  // With overlapping sync a commit resolves before it is flushed, and Raft's answers must not.
  return open({ path, overlappingSync: false, eventTurnBatching: false });
}
