// Each store, with a `client` whose lock and unlock are one durable write each, by the store's usual package for Node.
import pg from 'pg';
import { Postgres } from '../../lab/postgres.js';
import { withSlowFlush } from '../../lab/slow-flush.js';
import { withEtcd, withEtcdClient } from '../compare/rivals/etcd.js';

async function withPostgres(work, wrapper) {
  const server = await new Postgres(wrapper).start();
  const pool = new pg.Pool({ connectionString: server.url }).on('error', () => undefined);
  const acquireLease = async (name) => {
    await pool.query('INSERT INTO locks VALUES ($1)', [name]);
    return { release: () => pool.query('DELETE FROM locks WHERE name = $1', [name]) };
  };
  const restart = () => server.end().then(() => server.start());
  try {
    await pool.query('CREATE TABLE locks (name text PRIMARY KEY)');
    return await work({ quorum: { postgres: server.url }, client: { acquireLease }, restart });
  } finally {
    await pool.end();
    await server.close();
  }
}

export const STORES = {
  PostgreSQL: withPostgres,

  'PostgreSQL with a 2 ms flush': (work) => withSlowFlush(2, (wrapper) => withPostgres(work, wrapper)),

  etcd: (work) =>
    withEtcd(async (etcd) => {
      const { endpoints, members } = await etcd.start();
      const restart = async () => {
        await Promise.all(members.map((member) => member.end('SIGKILL')));
        await Promise.all(members.map((member) => member.start()));
      };
      return withEtcdClient(await etcd.leader(), (client) => work({ quorum: { etcd: endpoints }, client, restart }));
    }),
};
