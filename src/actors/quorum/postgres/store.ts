// One table for every cluster, with each one's head under key 0. A request is one statement, with no session state and
// no named statement, so a pooler in transaction mode can carry it.

import { Socket } from 'node:net';
import type { Pool } from 'pg';
import type { PostgresConfig } from '../../../config/quorum-settings.js';
import { ForgeError } from '../../../protocol/core/errors.js';
import { printable } from '../../../protocol/core/text.js';
import { patienceMs } from '../../../protocol/quorum/settings.js';
import type { TextSwap } from '../../../wire/store-codec.js';
import { Names } from '../../network/names.js';
import type { SharedStore } from '../shared-store.js';

const CREATE =
  'CREATE TABLE IF NOT EXISTS forge_cluster (cluster text, key bigint, value text NOT NULL, PRIMARY KEY (cluster, key))';
const READ_HEAD =
  'SELECT pg_is_in_recovery() AS standby, (SELECT value FROM forge_cluster WHERE cluster = $1 AND key = 0)';
const READ_LOG = 'SELECT value FROM forge_cluster WHERE cluster = $1 AND key BETWEEN $2 AND $3 ORDER BY key';

/** The setting lasts until this statement's own commit, whatever the server's is. */
const swapStatement = (isFirst: boolean, drops: boolean): string => `
  WITH head AS (
    ${
      isFirst
        ? 'INSERT INTO forge_cluster SELECT $1, 0, $3 WHERE $2::text IS NULL ON CONFLICT DO NOTHING'
        : 'UPDATE forge_cluster SET value = $3 WHERE cluster = $1 AND key = 0 AND value = $2'
    } RETURNING 1
  ), record AS (
    INSERT INTO forge_cluster SELECT $1, $4, $5 FROM head WHERE $5::text IS NOT NULL
    ON CONFLICT (cluster, key) DO UPDATE SET value = excluded.value
  )${drops ? ', dropped AS (DELETE FROM forge_cluster USING head WHERE cluster = $1 AND key > 0 AND key < $6)' : ''}
  SELECT set_config('synchronous_commit', 'on', true) FROM head`;

const UNDEFINED_TABLE = '42P01';
/** By SQLSTATE, or by its class. */
const REMEDIES: Record<string, string> = {
  '42501': `Grant its user CREATE on the schema. Or run "${CREATE}" yourself, and grant it SELECT, INSERT, UPDATE and DELETE on that`,
  '3F000': 'Grant its user USAGE and CREATE on a schema in its search_path',
  '3D': 'Create that database, or correct "quorum.postgres"',
  '25': 'Point "quorum.postgres" at a primary that takes writes',
  '28': 'Correct the user and password, or pg_hba.conf',
  '53': 'Give the server more of that',
};
const IDLE_MS = 2000;

export class PostgresStore implements SharedStore {
  readonly #pool: Pool;
  readonly #cluster: string;

  constructor(Connections: typeof Pool, config: PostgresConfig, cluster: string) {
    const { lookup } = new Names(0);
    // pg would look the name up on libuv's pool, behind the host's work.
    const stream = (): Socket => {
      const socket = new Socket();
      const connect = socket.connect.bind(socket);
      const connectTo = (port: number, host?: string): Socket =>
        host ? connect({ port, host, lookup }) : connect(port);
      return Object.assign(socket, { connect: connectTo });
    };
    this.#cluster = encodeURIComponent(cluster);
    this.#pool = new Connections({
      connectionString: config.url,
      ssl: config.tls && { ...config.tls, rejectUnauthorized: true },
      fallback_application_name: 'forge-cluster',
      stream,
      max: 2,
      idleTimeoutMillis: IDLE_MS,
      connectionTimeoutMillis: 2 * patienceMs(config),
      query_timeout: patienceMs(config),
    });
    // A connection that breaks while it is idle is dropped, and the next request opens another.
    this.#pool.on('error', () => undefined);
  }

  async readHead(): Promise<string | undefined> {
    const [row] = await this.#query<{ standby: boolean; value: string | null }>(READ_HEAD);
    // Its reads may be stale, and a leader's lease rests on them.
    if (row?.standby) throw unavailable({ code: '25', message: 'it is a standby' });
    return row?.value ?? undefined;
  }

  async readLog({ first, last }: { first: number; last: number }): Promise<string[]> {
    return (await this.#query<{ value: string }>(READ_LOG, first, last)).map(({ value }) => value);
  }

  async swap({ expected, head, record, dropBelow }: TextSwap): Promise<boolean> {
    const values = [expected, head, record?.key, record?.text, ...(dropBelow ? [dropBelow] : [])];
    return (await this.#query(swapStatement(!expected, !!dropBelow), ...values)).length > 0;
  }

  close(): Promise<void> {
    return this.#pool.end();
  }

  async #query<Row>(statement: string, ...values: unknown[]): Promise<Row[]> {
    const run = async (): Promise<Row[]> => (await this.#pool.query(statement, [this.#cluster, ...values])).rows;
    return run()
      .catch(async (error) => {
        if (error.code !== UNDEFINED_TABLE) throw error;
        // If another node is making it at this moment, this fails, and the table is there all the same.
        const refusal = await this.#pool.query(CREATE).then(
          () => undefined,
          (cause) => cause,
        );
        return run().catch((again) => Promise.reject(refusal ?? again));
      })
      .catch((error) => Promise.reject(unavailable(error)));
  }
}

function unavailable({ code = '', message }: { code?: string; message: string }): ForgeError {
  const remedy =
    REMEDIES[code] ??
    REMEDIES[code.slice(0, 2)] ??
    'Bring it back, or correct "quorum.postgres" and its password and certificates';
  return new ForgeError(
    'NO_QUORUM',
    `PostgreSQL cannot be used (${printable((message || code).slice(0, 200))}). ${remedy}.`,
  );
}
