import { writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { dirname, relative, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { resolveConfig } from '../config/config.js';
import { DEFAULT_PORT } from '../protocol/core/address.js';
import { configError, messageOf } from '../protocol/core/errors.js';
import { generateKey } from '../wire/keys.js';

export interface InitFlags {
  readonly config: string;
  readonly id?: string;
  readonly bind?: string;
  readonly advertise?: string;
  readonly seed?: string[];
}

/** Writes a commented node.json with a fresh key, and never over an existing file. */
export function writeConfig(flags: InitFlags): void {
  const { config: path, id = hostname(), bind = `127.0.0.1:${DEFAULT_PORT}`, advertise, seed: seeds = [] } = flags;
  const baseDir = dirname(resolve(path));
  const keys = [generateKey()];
  resolveConfig({ values: { id, bind, advertise, seeds, keys }, baseDir, originOf: () => 'init' });
  const schema = relative(baseDir, fileURLToPath(new URL('../../node.schema.json', import.meta.url)));
  const json = JSON.stringify;
  const text = `{
  "$schema": ${json(schema.startsWith('.') ? schema : `./${schema}`)},

  // Unique in the cluster.
  "id": ${json(id)},

  // One port, for UDP and TCP. With a wildcard such as 0.0.0.0, "advertise" says where peers dial.
  "bind": ${json(bind)},
  ${advertise ? `"advertise": ${json(advertise)}` : `// "advertise": "10.0.0.1:${DEFAULT_PORT}"`},

  // Any nodes of the cluster, this one included. Those that are down are retried.
  "seeds": ${json(seeds)},

  // Every node needs this same key, and whoever has it is trusted. Keep this file private.
  "keys": ${json(keys)},

  // Every member sees these.
  "tags": {},

  // The dashboard, health checks and metrics. Read-only.
  // "http": "127.0.0.1:7980",

  // A binding roster, and leases. The same on every node.
  // "quorum": { "voters": ["n1", "n2", "n3"] },
}
`;
  try {
    writeFileSync(path, text, { flag: 'wx', mode: 0o600 });
  } catch (error) {
    const isThere = (error as NodeJS.ErrnoException).code === 'EEXIST';
    const problem = isThere ? 'it exists already, and was left as it is' : `it cannot be written (${messageOf(error)})`;
    throw configError(path, `${problem}. Name another file with --config.`);
  }
}
