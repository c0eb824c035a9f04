import { closeSync, openSync, readSync } from 'node:fs';
import { createRequire } from 'node:module';
import { hostname } from 'node:os';
import { dirname, resolve } from 'node:path';
import { getSystemErrorMap } from 'node:util';
import type { JSONVisitor } from 'jsonc-parser';
import { ForgeError } from '../protocol/core/errors.js';
import { quote } from '../protocol/core/text.js';

const MAX_FILE_BYTES = 1024 * 1024;
const MAX_DEPTH = 16;

/** Settings that have been read but not yet checked. */
export interface Source {
  readonly values: Readonly<Record<string, unknown>>;
  /** What relative paths start from. */
  readonly baseDir: string;
  /** Where a key was set, for a message about it. */
  originOf(key: string): string;
}

const list = (text: string): string[] => text.split(/[\s,]+/).filter(Boolean);

const ENVIRONMENT: Record<string, readonly [variable: string, parse: (text: string) => unknown]> = {
  id: ['FORGE_ID', String],
  bind: ['FORGE_BIND', String],
  advertise: ['FORGE_ADVERTISE', String],
  seeds: ['FORGE_SEEDS', list],
  keys: ['FORGE_KEYS', list],
  dataDir: ['FORGE_DATA_DIR', (path) => resolve(path)],
};

export function configError(origin: string, problem: string): ForgeError {
  return new ForgeError('CONFIG_INVALID', `${origin}: ${problem}`);
}

/** A node.json, with the environment laid over it and the daemon's defaults under it. */
export function readSource(path: string, env: NodeJS.ProcessEnv = process.env): Source {
  const overrides = Object.entries(ENVIRONMENT).flatMap(([key, [variable, parse]]) => {
    const text = env[variable]?.trim();
    return text ? [[key, parse(text)] as const] : [];
  });
  const overridden = Object.fromEntries(overrides);
  const text = readText(path, 'Name a config file with --config; one that holds {} will do.');
  const written = parseObject(path, text);
  const values: Record<string, unknown> = { id: hostname(), logLevel: 'info', ...written, ...overridden };
  if (overridden.keys) values.keyFile = undefined;
  // An id is free text, and must not lead out of .forge/.
  const id = typeof values.id === 'string' ? values.id.toWellFormed() : '';
  const folder = encodeURIComponent(id).replace(/^\./, '%2E');
  return {
    values: { dataDir: `.forge/${folder}`, ...values },
    baseDir: dirname(resolve(path)),
    originOf: (key) => (key in overridden && ENVIRONMENT[key]?.[0]) || path,
  };
}

/** All that a client needs of the file, so a half-edited one never locks it out, and the schema is not loaded. */
export const dataDirIn = ({ baseDir, values }: Source): string => resolve(baseDir, String(values.dataDir));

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
    onError(code, offset) {
      const problem = load('jsonc-parser')
        .printParseErrorCode(code)
        .replace(/\B[A-Z]/g, ' $&');
      const remedy = 'Write JSON in UTF-8, with straight double quotes; comments and trailing commas are fine.';
      throw configError(at(offset), `${problem.toLowerCase()}. ${remedy}`);
    },
  };
  jsonc.visit(text, visitor, options);
  const value: unknown = jsonc.parse(text, [], options);
  if (typeof value === 'object' && value && !Array.isArray(value)) return value as Record<string, unknown>;
  throw configError(path, 'it must hold one object, such as { "id": "n1" }.');
}
