import { cpSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { beforeAll, describe, expect } from 'vitest';
import { eventually, throughout } from '../support/eventually.js';
import { expectFailure, ROOT } from '../support/program.js';
import { hasProblem, hasRoster, hasStatus, LONG, nextToken } from '../support/quorum.js';
import { sharedSandbox, test } from '../support/sandbox.js';
import { certificatesIn, postgresIn } from './store-fixtures.js';

const shared = sharedSandbox();
const server = postgresIn(shared);
const certificate = certificatesIn(shared.dir, server.host);
const { certFile: caFile } = certificate('ca', '/CN=ca');
const stranger = certificate('stranger', '/CN=stranger');
const PASSWORD = 'sesame #/?@%41+é';
let databases = 0;

beforeAll(async () => {
  await server.start({ tls: certificate('server', '/CN=server', 'ca') });
  await server.query(`CREATE USER forge PASSWORD '${PASSWORD}'`);
});

/** The URL of a new database, for the user that needs a password and TLS. */
async function newDatabase(options = 'OWNER forge') {
  const name = `db${++databases}`;
  await server.query(`CREATE DATABASE ${name} ${options}`);
  return server.url.replace('admin@', 'forge@').replace(/postgres$/, name);
}

const asAdmin = (url: string, statement: string) => server.query(statement, [], url.replace('forge@', 'admin@'));

describe.concurrent('over TLS', () => {
  test.for([
    ['a file', (postgres, sandbox) => [{ postgres, passwordFile: sandbox.write('password', `${PASSWORD}\r\n \r\n`) }]],
    ['PGPASSWORD', (postgres) => [{ postgres }, { PGPASSWORD: PASSWORD }]],
    ['its URL', (url) => [{ postgres: url.replace('forge@', `forge:${encodeURIComponent(PASSWORD)}@`) }]],
  ])('a node takes its password from %s, and prints it nowhere', async ([, give], { sandbox }) => {
    const [quorum, env] = give(await newDatabase(), sandbox);
    const daemon = await sandbox
      .daemon({ id: 'a', quorum: { ...quorum, tls: { caFile } }, logLevel: 'debug' })
      .start({ env });
    expect(await daemon.cli('lease', 'run', 'job', '--', 'echo', 'ran')).toMatchObject({ code: 0, stdout: 'ran\n' });
    expect(JSON.stringify([await daemon.cli('doctor'), await daemon.process.end()])).not.toContain('sesame');
  });

  test('a URL can name the authority itself', async ({ sandbox }) => {
    const postgres = `${await newDatabase()}?sslmode=verify-full&sslrootcert=${caFile}`;
    expect(await nextToken(await sandbox.node({ id: 'a', quorum: { postgres, password: PASSWORD } }))).toBeGreaterThan(
      0,
    );
  });

  test.for([
    ['a wrong password', { password: 'open barley' }, /password authentication failed.*Correct the user/],
    ['another authority', { tls: { caFile: stranger.certFile } }, /certificate/],
    ['no TLS', { tls: undefined }, /no encryption.*pg_hba/],
  ])('a node with %s says so', async ([, changes, says], { sandbox }) => {
    const quorum = { postgres: await newDatabase(), password: PASSWORD, tls: { caFile }, ...changes };
    const daemon = await sandbox.daemon({ id: 'a', quorum }).start();
    await hasProblem(daemon, says);
    await daemon.logged({ code: 'POSTGRES_UNAVAILABLE' });
    expect(daemon.process.stdout).not.toMatch(/barley|sesame/);
  });
});

describe.concurrent('a node on PostgreSQL', () => {
  const start = (sandbox, postgres: string, id = 'a') =>
    sandbox.node({ id, quorum: { postgres, password: PASSWORD, tls: { caFile } } });

  test('says what to grant if it may not make its table, and that is enough', async ({ sandbox }) => {
    const url = await newDatabase('');
    const node = await start(sandbox, url);
    await hasProblem(node, /permission denied.*grant CREATE on the schema/);
    const [problem] = (await node.quorum.status()).problems;
    await asAdmin(url, /"(CREATE.*)"/.exec(problem)[1]);
    await asAdmin(
      url,
      `GRANT ${/Grant its user (.*?) on forge_cluster/.exec(problem)[1].replace(' and', ',')} ON forge_cluster TO forge`,
    );
    expect(await nextToken(node)).toBeGreaterThan(0);
  });

  test('writes nothing while it only holds a lease, and keeps its table small', async ({ sandbox }) => {
    const url = await newDatabase();
    const node = await start(sandbox, url);
    for (let grants = 0; grants < 1000; grants++) await nextToken(node);
    await node.acquireLease('kept', LONG);
    const rows = () => asAdmin(url, 'SELECT xmin, key FROM forge_cluster ORDER BY key');
    expect((await rows()).length).toBeLessThan(520);
    await eventually(async () => {
      const before = await rows();
      await throughout(3000, async () => expect(await rows()).toEqual(before));
    });
  });

  test('names a lock on its table, and leaves no connections waiting for it', async ({ sandbox }) => {
    const url = await newDatabase();
    const node = await start(sandbox, url);
    const token = await nextToken(node);
    const locker = new pg.Client(url.replace('forge@', 'admin@'));
    sandbox.defer(() => locker.end());
    await locker.connect();
    await locker.query('BEGIN; LOCK TABLE forge_cluster');
    await hasProblem(node, 'End the transaction');
    const ours = `SELECT FROM pg_stat_activity WHERE datname = current_database() AND usename = 'forge'`;
    await throughout(8000, async () => expect((await asAdmin(url, ours)).length).toBeLessThan(4));
    await locker.query('COMMIT');
    expect(await nextToken(node)).toBeGreaterThan(token);
  });

  test('takes libpq’s URL with a user and no host', async ({ sandbox }) => {
    const { hostname, port, pathname } = new URL(await newDatabase());
    const postgres = `postgres://admin@${pathname}?host=${hostname}&port=${port}`;
    expect(await nextToken(await sandbox.node({ id: 'a', quorum: { postgres } }))).toBeGreaterThan(0);
  });

  test('keeps any name whole in a database of another encoding', async ({ sandbox }) => {
    const url = await newDatabase(`OWNER forge ENCODING 'LATIN1' TEMPLATE template0`);
    const a = await start(sandbox, url, '节点');
    await a.acquireLease('😀', LONG);
    const b = await start(sandbox, url, 'b');
    await eventually(() => a.quorum.transfer('b'));
    expect(await eventually(() => b.quorum.leases())).toMatchObject([{ name: '😀', holder: '节点' }]);
  });

  test('works through pgbouncer in transaction mode', async ({ sandbox }) => {
    const quorum = { postgres: await server.startPooler() };
    const nodes = await Promise.all(['a', 'b', 'c'].map((id) => sandbox.node({ id, quorum })));
    await hasRoster(nodes[0], ['a', 'b', 'c']);
    let token = 0;
    for (const node of nodes) {
      const next = await nextToken(node);
      expect(next).toBeGreaterThan(token);
      token = next;
      await node.stop();
    }
  });

  test('refuses a standby, whose reads may be stale', async ({ sandbox }) => {
    const standby = await postgresIn(sandbox).start();
    const node = await sandbox.node({ id: 'a', quorum: { postgres: standby.url } });
    await hasStatus(node, { role: 'leader' });
    await standby.end();
    writeFileSync(join(standby.dataDir, 'standby.signal'), '');
    await standby.start();
    await hasProblem(node, 'standby.*primary');
    await hasStatus(node, { role: 'member', quorate: false });
  });

  test('does not start without the package pg, and names it', async ({ sandbox }) => {
    const daemon = sandbox.daemon({ id: 'a', quorum: { postgres: server.url } });
    daemon.build = join(sandbox.dir, 'build');
    for (const path of ['dist', 'package.json'])
      cpSync(join(ROOT, path), join(daemon.build, path), { recursive: true });
    mkdirSync(join(daemon.build, 'node_modules'));
    for (const name of readdirSync(join(ROOT, 'node_modules')))
      if (name !== 'pg') symlinkSync(join(ROOT, 'node_modules', name), join(daemon.build, 'node_modules', name));
    expectFailure(await daemon.launch().exited, 2, 'CONFIG_INVALID', 'npm install pg');
  });
});

test.for([
  [{ postgres: 'mysql://forge:secret@127.0.0.1:1/app' }, 'must be a URL'],
  [{ postgres: 'postgres://forge:secret#1@127.0.0.1:1/app' }, 'percent-encoded'],
  [{ postgres: ['postgres://forge:secret@127.0.0.1:1/app'] }, 'must be text'],
  [{ postgres: 'postgres://forge:secret@127.0.0.1:1/app', voters: ['a'] }, 'exactly one'],
  [{ postgres: 'postgres://forge:secret@127.0.0.1:1/app?sslmode=disable', tls: { caFile } }, 'Keep one'],
  [{ postgres: 'postgres://127.0.0.1:1/app', password: 'secret', passwordFile: caFile }, 'Keep one'],
])('bad settings are refused: case %#', async ([quorum, says], { sandbox }) => {
  const refusal = await sandbox.node({ id: 'a', quorum }).catch((error) => error);
  expect(refusal).toMatchObject({ code: 'CONFIG_INVALID', message: expect.stringContaining(says) });
  expect(refusal.message).not.toContain('secret');
});
