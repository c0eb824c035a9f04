import { existsSync } from 'node:fs';
import { hostname } from 'node:os';
import { dirname, resolve } from 'node:path';
import { overlaid, readEnvironment, variableOf } from './environment.js';
import { readConfigFile } from './file.js';
import type { Values } from './plain.js';

export const DEFAULT_FILE = 'node.json';

/** Settings that have been read but not yet checked. */
export interface Source {
  readonly values: Readonly<Values>;
  /** What relative paths start from. */
  readonly baseDir: string;
  /** Where a key such as `quorum.voters` was set, for a message about it. */
  originOf(key: string): string;
}

/** The daemon's settings: the environment over the file, over its defaults. With any in the environment, it needs no file. */
export function readSource(named: string | undefined, env: NodeJS.ProcessEnv = process.env): Source {
  const settings = readEnvironment(env);
  const path =
    named ?? (env.FORGE_CONFIG || (settings.size === 0 || existsSync(DEFAULT_FILE) ? DEFAULT_FILE : undefined));
  const written = path === undefined ? {} : readConfigFile(path);
  const values: Values = { id: hostname(), logLevel: 'info', ...overlaid(written, settings) };
  // An id is free text, and must not lead out of .forge/.
  const id = typeof values.id === 'object' ? '' : String(values.id).toWellFormed();
  const folder = encodeURIComponent(id).replace(/^\./, '%2E');
  return {
    values: { dataDir: `.forge/${folder}`, ...values },
    baseDir: dirname(resolve(path ?? DEFAULT_FILE)),
    originOf(key) {
      const overrides = [...settings.keys()].filter((set) => `${set}.`.startsWith(`${key}.`));
      if (overrides.length === 0) return path ?? variableOf(key);
      const isInBoth = key in written && overrides[0] !== key;
      return [...(isInBoth ? [path] : []), ...overrides.map(variableOf)].join(', ');
    },
  };
}

/** All that a client needs of the settings, so a half-edited file never locks it out, and the schema is not loaded. */
export const dataDirIn = ({ baseDir, values }: Source): string => resolve(baseDir, String(values.dataDir));
