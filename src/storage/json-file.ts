import { readFile } from 'node:fs/promises';
import * as v from 'valibot';
import { ForgeError } from '../protocol/errors.js';
import { replaceFile } from './replace-file.js';
import { otherFormatError, storageError } from './storage-error.js';

const versioned = v.object({ formatVersion: v.pipe(v.number(), v.safeInteger()) });

/** A small file with a format version. It is replaced whole or not at all, and never reset when it cannot be read. */
export class JsonFile<Value extends object> {
  readonly path: string;
  readonly #formatVersion: number;
  readonly #schema: v.GenericSchema<unknown, Value>;
  readonly #mendIfDamaged: string;
  #unwritten: Value | undefined;
  #nextWrite: Promise<void> | undefined;
  #lastWrite: Promise<void> = Promise.resolve();

  constructor(path: string, formatVersion: number, schema: v.GenericSchema<unknown, Value>, mendIfDamaged: string) {
    this.path = path;
    this.#formatVersion = formatVersion;
    this.#schema = schema;
    this.#mendIfDamaged = mendIfDamaged;
  }

  async load(): Promise<Value | undefined> {
    const text = await readFile(this.path, 'utf8').catch((error: NodeJS.ErrnoException) => {
      if (error.code !== 'ENOENT') throw storageError('read', this.path, error);
    });
    return text === undefined ? undefined : this.#parse(text);
  }

  /** Resolves once this value, or a later one, is on disk. */
  save(value: Value): Promise<void> {
    this.#unwritten = value;
    this.#nextWrite ??= this.#lastWrite.catch(() => undefined).then(() => this.#write());
    this.#lastWrite = this.#nextWrite;
    return this.#nextWrite;
  }

  /** Resolves once everything saved so far is on disk, trying again if the last write failed. */
  flush(): Promise<void> {
    return this.#lastWrite.catch(() => this.#unwritten && this.save(this.#unwritten));
  }

  async #write(): Promise<void> {
    const text = JSON.stringify({ formatVersion: this.#formatVersion, ...this.#unwritten }, null, 2);
    this.#nextWrite = undefined;
    try {
      await replaceFile(this.path, `${text}\n`);
    } catch (error) {
      throw storageError('write', this.path, error);
    }
  }

  #parse(text: string): Value {
    let found: number;
    try {
      const json: unknown = JSON.parse(text);
      found = v.parse(versioned, json).formatVersion;
      if (found === this.#formatVersion) return v.parse(this.#schema, json);
    } catch {
      throw new ForgeError('STATE_DAMAGED', `${this.path} is damaged, and was left as it is. ${this.#mendIfDamaged}`);
    }
    throw otherFormatError(this.path, found, this.#formatVersion);
  }
}
