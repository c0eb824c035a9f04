import type { PostgresConfig } from '../../../config/quorum-settings.js';
import { ForgeError, messageOf } from '../../../protocol/core/errors.js';
import load from '../../runtime/load.cjs';
import type { QuorumActor, QuorumLinks, QuorumStart } from '../actor.js';
import { startOnStore } from '../shared-store.js';
import { PostgresStore } from './store.js';

export default async function start(options: QuorumStart<PostgresConfig>, links: QuorumLinks): Promise<QuorumActor> {
  const pg = await load<typeof import('pg')>('pg').catch((error) => {
    const cause = messageOf(error).split('\n')[0];
    throw new ForgeError('CONFIG_INVALID', `"quorum.postgres" needs the package pg (${cause}). Run "npm install pg".`);
  });
  // Before 8.15 it has no named exports for `import`.
  return startOnStore(options, links, new PostgresStore(pg.default ?? pg, options.config, options.cluster));
}
