import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import * as z from 'zod';
import { isDialable } from '../protocol/address.js';
import { ForgeError } from '../protocol/errors.js';
import { nameProblem, reasonProblem } from '../protocol/limits.js';
import { BLANK_STATE, type SavedState } from '../protocol/membership/io.js';
import { quote } from '../protocol/text.js';
import { replaceFile } from './replace-file.js';
import { storageError } from './storage-error.js';

const FORMAT_VERSION = 1;

const name = z.string().refine((text) => !nameProblem(text));
const versioned = z.object({ formatVersion: z.int() });
const schema = z.object({
  cluster: name,
  id: name,
  incarnation: z.int().min(0),
  cordons: z.array(
    z.object({
      id: name,
      version: z.int().min(0),
      cordoned: z.boolean(),
      reason: z.string().refine((text) => !reasonProblem(text)),
    }),
  ),
  peers: z.array(z.object({ id: name, addr: z.string().refine(isDialable) })),
});

interface Owner {
  readonly cluster: string;
  readonly id: string;
}

/** state.json: the incarnation, the cordons and the remembered peers. It is replaced whole, or not at all. */
export class StateFile {
  readonly #path: string;
  readonly #owner: Owner;
  #unwritten: SavedState | undefined;
  #nextWrite: Promise<void> | undefined;
  #lastWrite: Promise<void> = Promise.resolve();

  constructor(dataDir: string, { cluster, id }: Owner) {
    this.#path = join(dataDir, 'state.json');
    this.#owner = { cluster, id };
  }

  async load(): Promise<SavedState> {
    const text = await readFile(this.#path, 'utf8').catch((error: NodeJS.ErrnoException) => {
      if (error.code !== 'ENOENT') throw storageError('read', this.#path, error);
    });
    if (text === undefined) return BLANK_STATE;
    const { cluster, id, ...state } = this.#parse(text);
    if (cluster !== this.#owner.cluster || id !== this.#owner.id) {
      const theirs = `${quote(id)} of the cluster ${quote(cluster)}`;
      throw new ForgeError(
        'CONFIG_INVALID',
        `${this.#path} belongs to ${theirs}. Use that "id" and "cluster", or another "dataDir".`,
      );
    }
    return state;
  }

  /** Resolves once this state, or a later one, is on disk. */
  save(state: SavedState): Promise<void> {
    this.#unwritten = state;
    this.#nextWrite ??= this.#lastWrite.catch(() => undefined).then(() => this.#write());
    this.#lastWrite = this.#nextWrite;
    return this.#nextWrite;
  }

  /** Resolves once everything saved so far is on disk, trying again if the last write failed. */
  flush(): Promise<void> {
    return this.#lastWrite.catch(() => this.#unwritten && this.save(this.#unwritten));
  }

  async #write(): Promise<void> {
    const text = JSON.stringify({ formatVersion: FORMAT_VERSION, ...this.#owner, ...this.#unwritten }, null, 2);
    this.#nextWrite = undefined;
    try {
      await replaceFile(this.#path, `${text}\n`);
    } catch (error) {
      throw storageError('write', this.#path, error);
    }
  }

  #parse(text: string): z.infer<typeof schema> {
    let formatVersion = FORMAT_VERSION;
    try {
      const json: unknown = JSON.parse(text);
      formatVersion = versioned.parse(json).formatVersion;
      if (formatVersion === FORMAT_VERSION) return schema.parse(json);
    } catch {
      const mend = 'Restore it, or move it away to start afresh: peers still hold the cordons.';
      throw new ForgeError('STATE_DAMAGED', `${this.#path} is damaged, and was left as it is. ${mend}`);
    }
    const message = `${this.#path} has format ${formatVersion}, and this version reads ${FORMAT_VERSION}. Run the forge-cluster that wrote it.`;
    throw new ForgeError('STATE_DAMAGED', message);
  }
}
