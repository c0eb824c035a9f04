import { closeSync, openSync, readSync } from 'node:fs';
import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import { getSystemErrorMap } from 'node:util';
import type { JSONVisitor } from 'jsonc-parser';
import { configError } from '../protocol/core/errors.js';
import { quote } from '../protocol/core/text.js';

const MAX_FILE_BYTES = 1024 * 1024;
const MAX_DEPTH = 16;

export function readConfigFile(path: string): Record<string, unknown> {
  const remedy = 'Name one with FORGE_CONFIG or --config ({} will do), or set FORGE_ID and others in its place.';
  return parseObject(path, readText(path, remedy));
}

/** For a setting that names a file of secrets. Its value is never repeated, in case it is the secret itself. */
export function readSecretFile(baseDir: string, file: string, setting: string): string {
  const remedy = `It takes the name of a file, not what is in it. A relative name starts from ${baseDir}.`;
  return readText(resolve(baseDir, file), remedy, quote(setting));
}

function readText(path: string, remedy: string, origin = path): string {
  const buffer = Buffer.allocUnsafe(MAX_FILE_BYTES + 1);
  let length = 0;
  try {
    const descriptor = openSync(path, 'r');
    try {
      // A pipe gives a piece at a time.
      for (let read = 1; read > 0; length += read) read = readSync(descriptor, buffer.subarray(length));
    } finally {
      closeSync(descriptor);
    }
  } catch (error) {
    const { errno = 0, code } = error as NodeJS.ErrnoException;
    const cause = getSystemErrorMap().get(errno)?.[1] ?? code;
    const problem = code === 'ENOENT' ? 'there is no such file' : `it cannot be read (${cause})`;
    throw configError(origin, `${problem}. ${remedy}`);
  }
  if (length > MAX_FILE_BYTES) throw configError(path, `it is over the limit of 1 MiB. ${remedy}`);
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(buffer.subarray(0, length));
  } catch {
    throw configError(path, 'it is not UTF-8 text. Save it as UTF-8.');
  }
}

function parseObject(path: string, text: string): Record<string, unknown> {
  if (!text.trim()) throw configError(path, 'it is empty. Write {} for the defaults.');
  // Loaded here, since a library's start reads no file. The whole package would cost every client 4 MB.
  const load: (path: string) => typeof import('jsonc-parser') = createRequire(import.meta.url);
  const jsonc: Pick<ReturnType<typeof load>, 'parse' | 'visit'> = load('jsonc-parser/lib/umd/impl/parser.js');
  const at = (offset: number): string => {
    const lines = text.slice(0, offset).split(/\r\n?|\n/);
    return `${path}:${lines.length}:${(lines.at(-1)?.length ?? 0) + 1}`;
  };
  const keysByDepth: Set<string>[] = [];
  const descend = (offset: number): void => {
    if (keysByDepth.push(new Set()) > MAX_DEPTH)
      throw configError(at(offset), 'no setting is nested this deep. Close the brackets.');
  };
  const ascend = (): void => void keysByDepth.pop();
  let [exact, copiedTo] = ['', 0];
  const options = { allowTrailingComma: true };
  const visitor: JSONVisitor = {
    onObjectBegin: descend,
    onArrayBegin: descend,
    onObjectEnd: ascend,
    onArrayEnd: ascend,
    onObjectProperty(key, offset) {
      if (key === '__proto__') throw configError(at(offset), '"__proto__" cannot be a key. Rename it.');
      if (keysByDepth.at(-1)?.has(key)) throw configError(at(offset), `${quote(key)} is set twice. Remove one.`);
      keysByDepth.at(-1)?.add(key);
    },
    // As a number, a tag of 1.10 would become "1.1". Text is taken wherever a number is.
    onLiteralValue(value, offset, length) {
      const written = text.slice(offset, offset + length);
      if (typeof value !== 'number' || String(value) === written) return;
      exact += `${text.slice(copiedTo, offset)}"${written}"`;
      copiedTo = offset + length;
    },
    onError(code, offset) {
      const problem = load('jsonc-parser')
        .printParseErrorCode(code)
        .replace(/\B[A-Z]/g, ' $&');
      const remedy = 'Write JSON in UTF-8, with straight double quotes; comments and trailing commas are fine.';
      throw configError(at(offset), `${problem.toLowerCase()}. ${remedy}`);
    },
  };
  jsonc.visit(text, visitor, options);
  const value: unknown = jsonc.parse(exact + text.slice(copiedTo), [], options);
  if (typeof value === 'object' && value && !Array.isArray(value)) return value as Record<string, unknown>;
  throw configError(path, 'it must hold one object, such as { "id": "n1" }.');
}
