// The manual's programs that need PostgreSQL, Redis or Python.
import { spawn } from 'node:child_process';
import { chmodSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { parse } from 'yaml';
import { eventually, throughout } from '../support/eventually.js';
import { blockWith, cloneIn, cloneWithDaemon, runCommand, takesOver } from '../support/manual.js';
import { isRunning } from '../support/program.js';
import { nextToken } from '../support/quorum.js';
import { type Sandbox, test } from '../support/sandbox.js';
import { postgresIn } from './store-fixtures.js';

test('the README’s program bills in one process, answers for a room, and survives a kill', async ({ sandbox }) => {
  const postgres = await postgresIn(sandbox).start();
  cloneIn(sandbox);
  sandbox.write('app.js', blockWith('node.singleton', 'README.md') + blockWith('node.shards', 'README.md'));
  const start = () => sandbox.run(['app.js'], { env: { DATABASE_URL: postgres.url } });
  const first = start();
  const token = await takesOver(first);
  await first.printed(`app-${first.child.pid} posted hello in lobby`);
  const second = start();
  await second.printed('posted hello in lobby');
  expect(second.stdout).not.toContain('billing');
  await first.end('SIGKILL');
  await takesOver(second, token);
  expect(await second.end()).toMatchObject({ code: 0, stderr: '' });
});

test('the fenced write refuses an earlier holder once a later one has written', async ({ sandbox }) => {
  const postgres = await postgresIn(sandbox).start();
  const node = await sandbox.node({ id: 'a', dataDir: sandbox.dir, quorum: { voters: ['a'] } });
  const [earlier, later] = [await nextToken(node), await nextToken(node)];
  await postgres.query("CREATE TABLE jobs AS SELECT 1 AS id, ''::text AS state, 0::bigint AS token");
  const states = [];
  for (const [state, token] of Object.entries({ a: earlier, b: later, late: earlier, c: later })) {
    await postgres.query(blockWith('UPDATE jobs'), [1, state, token]);
    states.push((await postgres.query('SELECT state FROM jobs'))[0].state);
  }
  expect(states).toEqual(['a', 'b', 'b', 'c']);
});

test('the Python worker runs once, and dies with its forge-cli before the other starts', async ({ sandbox }) => {
  const { hasWaiters } = await cloneWithDaemon(sandbox);
  const start = () => runCommand(sandbox, blockWith('python3 worker.py'));
  const first = start();
  const token = await takesOver(first);
  const second = start();
  await hasWaiters('worker', 1);
  expect(second.stdout).toBe('');
  first.signal('SIGKILL');
  await takesOver(second, token);
  expect(isRunning(Number(first.stdout.match(/process (\d+)/)[1]))).toBe(false);
});

test('the crontab line backs up once, for hosts that run it together or late', async ({ sandbox }) => {
  await cloneWithDaemon(sandbox);
  chmodSync(sandbox.write('backup', '#!/bin/sh\necho backed up\n'), 0o755);
  const line = blockWith('--cooldown')
    .replace('0 * * * *', '')
    .replace(/\/etc\/forge-cluster|\/usr\/local\/bin/g, '.');
  const run = () => runCommand(sandbox, line).exited;
  const exits = [...(await Promise.all([run(), run()])), await run()];
  expect(exits.map(({ code }) => code)).toEqual([0, 0, 0]);
  expect(exits.map(({ stdout }) => stdout).join('')).toBe('backed up\n');
});

test('the version that holds both locks never bills beside the one before it, or the one after', async ({
  sandbox,
}) => {
  const { node, hasWaiters } = await cloneWithDaemon(sandbox);
  const env = { REDIS_URL: join(sandbox.dir, 'redis.sock') };
  const redis = spawn('redis-server', ['--port', '0', '--unixsocket', env.REDIS_URL], { cwd: sandbox.dir });
  sandbox.defer(() => redis.kill('SIGKILL'));
  await eventually(() => expect(existsSync(env.REDIS_URL)).toBe(true));
  const log = sandbox.write('log', '');
  sandbox.write(
    'bill.js',
    `import { once } from 'node:events';
    import { appendFileSync } from 'node:fs';
    export async function bill({ signal }) {
      appendFileSync('log', '(' + process.env.VERSION);
      await once(signal, 'abort');
      appendFileSync('log', ')');
    }`,
  );
  sandbox.write(
    'old.js',
    `import { Redis } from 'ioredis';
    import { Mutex } from 'redis-semaphore';
    import { bill } from './bill.js';
    const stop = new AbortController();
    process.on('SIGTERM', () => stop.abort());
    const mutex = new Mutex(new Redis(process.env.REDIS_URL), 'billing');
    await mutex.acquire();
    await bill(stop);
    await mutex.release();
    process.exit();`,
  );
  sandbox.write(
    'new.js',
    `import { connect } from 'forge-cluster';
    import { bill } from './bill.js';
    (await connect()).singleton('billing', bill);`,
  );
  const deploy = (version: string) => sandbox.run([`${version}.js`], { env: { ...env, VERSION: version } });
  const logIs = (text: string) => () => expect(readFileSync(log, 'utf8')).toBe(text);

  const old = deploy('old');
  await eventually(logIs('(old'));
  const migrating = deploy('migrating');
  await eventually(async () => expect(await node.quorum.leases()).toHaveLength(1));
  await throughout(500, logIs('(old'));
  await old.end();
  await eventually(logIs('(old)(migrating'));
  deploy('new');
  await hasWaiters('billing', 1);
  expect(await migrating.end()).toMatchObject({ code: 0, stderr: '' });
  await eventually(logIs('(old)(migrating)(new'));
});

/** Runs server.js with the manifest's variables, but on loopback and on free ports. */
async function startPod(sandbox: Sandbox, name: string, secret: Record<string, string>) {
  const fields = { 'metadata.name': name, 'status.podIP': '127.0.0.1' };
  const [container] = parse(blockWith('kind: Deployment')).spec.template.spec.containers;
  const env = Object.fromEntries(
    container.env.map(({ name, value, valueFrom }) => [
      name,
      value ?? fields[valueFrom.fieldRef?.fieldPath] ?? secret[valueFrom.secretKeyRef.key],
    ]),
  );
  const program = sandbox.run(container.command.slice(1), {
    env: { ...env, FORGE_BIND: '127.0.0.1:0', HOST: '127.0.0.1', PORT: '0' },
  });
  await program.printed('"listening"}\n');
  const { port } = program.jsonLines.find(({ msg }) => msg === 'listening');
  const get = (path: string) => fetch(`http://127.0.0.1:${port}${path}`);
  const answers = (status: number) =>
    eventually(async () => expect((await get(container.readinessProbe.httpGet.path)).status).toBe(status));
  const ticks = () => program.jsonLines.filter(({ msg }) => msg === 'report').map(({ tickMs }) => tickMs);
  return { program, get, answers, ticks };
}

test('pods find each other by their environment, hand the schedule on, and are unready without the database', async ({
  sandbox,
}) => {
  const postgres = await postgresIn(sandbox).start();
  cloneIn(sandbox);
  const secret = { key: (await sandbox.cli(['keygen'])).stdout.trim(), postgres: postgres.url };
  const old = await startPod(sandbox, 'shop-1', secret);
  await eventually(() => expect(old.ticks()).not.toEqual([]));
  const fresh = await startPod(sandbox, 'shop-2', secret);
  await fresh.answers(200);
  expect(await (await old.get('/metrics')).text()).toMatch(/^forge_work_running\{.*name="report".*\} 1$/m);
  expect(fresh.program.jsonLines).toContainEqual(expect.objectContaining({ event: 'member', id: 'shop-1' }));

  expect(await old.program.end()).toMatchObject({ code: 0, stderr: '' });
  await eventually(() => expect(fresh.ticks()[0]).toBeGreaterThan(old.ticks().at(-1)));
  await eventually(async () =>
    expect(await (await fresh.get('/metrics')).text()).toMatch(/^forge_roster_members\S* 1$/m),
  );

  await postgres.end();
  await fresh.answers(503);
  expect(await fresh.program.end()).toMatchObject({ code: 0, stderr: '' });
});
