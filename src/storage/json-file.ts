import { readFileSync } from 'node:fs';
import * as v from 'valibot';
import { ForgeError } from '../protocol/core/errors.js';
import { checksumOf } from './checksum.js';
import { replaceFile, replaceFileSync, writePrivateSync } from './replace-file.js';
import { otherFormatError, storageError } from './storage-error.js';

/** Format 1 is the same without the checksum. */
const FORMAT_VERSION = 2;

const envelope = v.looseObject({
  formatVersion: v.pipe(v.number(), v.safeInteger()),
  checksum: v.optional(v.number()),
});

/** A small file with a format version and a checksum. It is replaced whole or not at all, and never reset when it cannot be read. */
export class JsonFile<Value extends object> {
  constructor(
    readonly path: string,
    private readonly schema: v.GenericSchema<unknown, Value>,
    private readonly remedyIfDamaged: string,
  ) {}

  load(): Value | undefined {
    let bytes: Buffer;
    try {
      bytes = readFileSync(this.path);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
      throw storageError('read', this.path, error);
    }
    return this.#parse(bytes);
  }

  /** One at a time. */
  async save(value: Value): Promise<void> {
    await replaceFile(this.path, textOf(value)).catch((error) => {
      throw storageError('write', this.path, error);
    });
  }

  saveSync(value: Value): void {
    try {
      replaceFileSync(this.path, (draft) => writePrivateSync(draft, textOf(value)));
    } catch (error) {
      throw storageError('write', this.path, error);
    }
  }

  #parse(bytes: Buffer): Value {
    let found: number;
    try {
      const json: unknown = JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(bytes));
      const { formatVersion, checksum, ...content } = v.parse(envelope, json);
      const expected = formatVersion === 1 ? undefined : checksumOf(content);
      if (formatVersion === 1 || formatVersion === FORMAT_VERSION) {
        if (checksum !== expected) throw new Error('Its checksum differs');
        return v.parse(this.schema, content);
      }
      found = formatVersion;
    } catch {
      throw new ForgeError('STATE_DAMAGED', `${this.path} is damaged, and was left as it is. ${this.remedyIfDamaged}`);
    }
    throw otherFormatError(this.path, found, FORMAT_VERSION);
  }
}

function textOf(content: object): string {
  return `${JSON.stringify({ formatVersion: FORMAT_VERSION, checksum: checksumOf(content), ...content }, null, 2)}\n`;
}
