// One table for every cluster, with each one's head under key 0. A request is one transaction in one message, with no
// session state, so a pooler in transaction mode can carry it. Such a message takes no parameters, so pg quotes the values.

import { Socket } from 'node:net';
import type { Pool, QueryResult } from 'pg';
import type { PostgresConfig } from '../../../config/quorum-settings.js';
import { ForgeError } from '../../../protocol/core/errors.js';
import { printable } from '../../../protocol/core/text.js';
import type { TextSwap } from '../../../wire/store-codec.js';
import { Names } from '../../network/names.js';
import { systemClock } from '../../runtime/clocks.js';
import { RestartBackoff } from '../../runtime/restart-backoff.js';
import type { SharedStore } from '../shared-store.js';

const CREATE =
  'CREATE TABLE IF NOT EXISTS forge_cluster (cluster text, key bigint, value text NOT NULL, PRIMARY KEY (cluster, key))';

const UNDEFINED_TABLE = '42P01';
/** A wrong user, password or database. Each try costs the server a process and a line of its log. */
const REFUSED_LOGIN = /^(28|3D)/;
/** By SQLSTATE, or by its class. */
const REMEDIES: Record<string, string> = {
  '42501': `Grant its user SELECT, INSERT, UPDATE and DELETE on forge_cluster. If there is no such table, first run "${CREATE}", or grant CREATE on the schema instead`,
  '3F000': 'Grant its user USAGE and CREATE on a schema in its search_path',
  '55P03': 'End the transaction that holds a lock on forge_cluster',
  '3D': 'Create that database, or correct "quorum.postgres"',
  '25': 'Point "quorum.postgres" at a primary that takes writes',
  '28': 'Correct the user and password, or pg_hba.conf',
  '53': 'Give the server more of that',
};
const IDLE_MS = 2000;
/** In election timeouts: the most that a connection or a statement may take, even if nobody waits for it any more. */
const LONGEST = 5;

export class PostgresStore implements SharedStore {
  readonly #pool: Pool;
  readonly #cluster: string;
  readonly #quote: (text: string) => string;
  readonly #timeoutMs: number;
  readonly #backoff = new RestartBackoff({ clock: systemClock, random: Math.random });
  /** Until then, requests fail with this error and open no connection. */
  #refusedLogin: { readonly error: Error; readonly untilMs: number } | undefined;

  constructor(pg: Pick<typeof import('pg'), 'Pool' | 'escapeLiteral'>, config: PostgresConfig, cluster: string) {
    const { lookup } = new Names(0);
    // pg would look the name up on libuv's pool, behind the host's work.
    const stream = (): Socket => {
      const socket = new Socket();
      const connect = socket.connect.bind(socket);
      const connectTo = (port: number, host?: string): Socket =>
        host ? connect({ port, host, lookup }) : connect(port);
      return Object.assign(socket, { connect: connectTo });
    };
    this.#quote = pg.escapeLiteral;
    this.#cluster = this.#quote(encodeURIComponent(cluster));
    this.#timeoutMs = config.electionTimeoutMs;
    this.#pool = new pg.Pool({
      connectionString: config.url,
      ssl: config.tls && { ...config.tls, rejectUnauthorized: true },
      fallback_application_name: 'forge-cluster',
      stream,
      // One is enough, unless those before it hang.
      max: LONGEST + 1,
      idleTimeoutMillis: IDLE_MS,
      connectionTimeoutMillis: LONGEST * this.#timeoutMs,
      query_timeout: LONGEST * this.#timeoutMs,
    });
    // A connection that breaks while it is idle is dropped, and the next request opens another.
    this.#pool.on('error', () => undefined);
  }

  async readHead(): Promise<string | undefined> {
    const [row] = await this.#query<{ standby: boolean; value: string | null }>(
      `SELECT pg_is_in_recovery() AS standby, (SELECT value FROM forge_cluster WHERE cluster = ${this.#cluster} AND key = 0)`,
    );
    // Its reads may be stale, and a leader's lease rests on them.
    if (row?.standby) throw unavailable({ code: '25', message: 'it is a standby' });
    return row?.value ?? undefined;
  }

  async readLog({ first, last }: { first: number; last: number }): Promise<string[]> {
    const statement = `SELECT value FROM forge_cluster WHERE cluster = ${this.#cluster} AND key BETWEEN ${first} AND ${last} ORDER BY key`;
    return (await this.#query<{ value: string }>(statement, LONGEST)).map(({ value }) => value);
  }

  async swap({ expected, head, record, dropBelow }: TextSwap): Promise<boolean> {
    const cluster = this.#cluster;
    const replace = expected
      ? `UPDATE forge_cluster SET value = ${this.#quote(head)} WHERE cluster = ${cluster} AND key = 0 AND value = ${this.#quote(expected)}`
      : `INSERT INTO forge_cluster VALUES (${cluster}, 0, ${this.#quote(head)}) ON CONFLICT DO NOTHING`;
    const parts = [
      `head AS (${replace} RETURNING 1)`,
      record &&
        `record AS (INSERT INTO forge_cluster SELECT ${cluster}, ${record.key}, ${this.#quote(record.text)} FROM head ON CONFLICT (cluster, key) DO UPDATE SET value = excluded.value)`,
      dropBelow &&
        `dropped AS (DELETE FROM forge_cluster USING head WHERE cluster = ${cluster} AND key > 0 AND key < ${dropBelow})`,
    ];
    const statement = `SET LOCAL synchronous_commit = on; WITH ${parts.filter(Boolean).join(', ')} SELECT FROM head`;
    return (await this.#query(statement)).length > 0;
  }

  close(): Promise<void> {
    return this.#pool.end();
  }

  /** A request that hangs is left to itself, so that the next finds out at once when the server is back. */
  #query<Row>(statement: string, timeouts = 1): Promise<Row[]> {
    return new Promise<Row[]>((resolve, reject) => {
      const timer = setTimeout(reject, timeouts * this.#timeoutMs, new Error('no answer in time'));
      this.#run<Row>(statement)
        .catch(async (error) => {
          if (error.code !== UNDEFINED_TABLE) throw error;
          // If another node is making it at this moment, this fails, and the table is there all the same.
          const refusal = await this.#run(CREATE).then(
            () => undefined,
            (cause) => cause,
          );
          return this.#run<Row>(statement).catch((again) => Promise.reject(refusal ?? again));
        })
        .then(resolve, reject)
        .finally(() => clearTimeout(timer));
    }).catch((error) => Promise.reject(unavailable(error)));
  }

  /** A server that waits for a lock does not notice that its client has gone, so it must give up by itself. */
  async #run<Row>(statement: string): Promise<Row[]> {
    if (this.#refusedLogin && systemClock.nowMs < this.#refusedLogin.untilMs) throw this.#refusedLogin.error;
    const results: unknown = await this.#pool
      .query(`SET LOCAL lock_timeout = ${Math.ceil(this.#timeoutMs / 2)}; ${statement}`)
      .catch((error) => {
        if (REFUSED_LOGIN.test(error.code))
          this.#refusedLogin = { error, untilMs: systemClock.nowMs + this.#backoff.failed() };
        throw error;
      });
    this.#backoff.running();
    return (results as QueryResult[]).at(-1)?.rows ?? [];
  }
}

function unavailable({ code = '', message }: { code?: string; message: string }): ForgeError {
  const remedy =
    REMEDIES[code] ??
    REMEDIES[code.slice(0, 2)] ??
    'See that it is up, and check the URL, password and certificates in "quorum"';
  return new ForgeError(
    'NO_QUORUM',
    `PostgreSQL cannot be used (${printable((message || code).slice(0, 200))}). ${remedy}.`,
  );
}
