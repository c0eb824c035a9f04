// The build replaces this module with a bundle of all that it imports (scripts/bundle.js).

import { resolve } from 'node:path';
import * as v from 'valibot';
import { Client } from '../api/client.js';
import { dataDirIn, readSource } from '../config/source.js';
import { refuseIf } from '../protocol/core/limits.js';
import { only, text } from '../protocol/core/schemas.js';
import { Connected } from './connected.js';
import type { ConnectOptions, ForgeNode } from './forge-node.js';
import { handleOf } from './handle.js';
import { optionsOf } from './options.js';

const connectOptions = only({ config: v.optional(text), dataDir: v.optional(text) });

export async function connect(options: ConnectOptions | undefined): Promise<ForgeNode> {
  const { config, dataDir } = optionsOf(connectOptions, options);
  refuseIf('The options', config && dataDir && 'have both "config" and "dataDir": keep one');
  const found = dataDir ? resolve(dataDir) : dataDirIn(readSource(config));
  return handleOf(await Connected.open(new Client(found)));
}
