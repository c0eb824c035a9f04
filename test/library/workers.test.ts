// One application, under each of the two ways in which Node programs are multiplied.
import { appendFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { eventually } from '../support/eventually.js';
import { isRunning, ROOT } from '../support/program.js';
import { type Sandbox, test } from '../support/sandbox.js';

/** Each worker runs a singleton, and shares a group. Its singleton notes when it begins and ends. */
async function stage(sandbox: Sandbox, primary = '') {
  const n1 = await sandbox.daemon({ id: 'n1', quorum: { voters: ['n1'] } }).start();
  const log = sandbox.write('log', '');
  const app = sandbox.write(
    'app.mjs',
    `import cluster from 'node:cluster';
    import { once } from 'node:events';
    import { appendFileSync } from 'node:fs';
    import { connect } from ${JSON.stringify(new URL('../../dist/index.js', import.meta.url).href)};
    if (cluster.isPrimary) {
      ${primary}
    } else {
      const node = await connect({ config: ${JSON.stringify(n1.configPath)} });
      const note = (what) => appendFileSync(${JSON.stringify(log)}, what + ' ' + process.pid + '\\n');
      const ttlMs = 60_000;
      process.on('SIGINT', () => node.stop().then(() => process.exit()));
      node.singleton('job', async ({ signal }) => note('ended', await once(signal, 'abort', note('began'))), { ttlMs });
      await node.shards('rooms', { count: 12, ttlMs, handle: () => process.pid }).ready();
      node.handle('pid', () => process.pid);
      process.send('ready');
    }`,
  );
  const node = await sandbox.connect(n1);
  const pids = (count: number) =>
    eventually(async () => {
      const all = (await node.broadcast('pid')).flatMap(({ value }) => value ?? []);
      expect(new Set(all).size).toBe(count);
      return all;
    });
  const notes = () =>
    readFileSync(log, 'utf8')
      .split('\n')
      .slice(0, -1)
      .map((line) => line.split(' '));
  const owner = () =>
    eventually(() => {
      expect(notes().at(-1)?.[0]).toBe('began');
      return Number(notes().at(-1)[1]);
    });
  /** Resolves with every process that answered, and rejects if any request fails meanwhile. */
  const underLoad = async (change: () => Promise<unknown>) => {
    await using rooms = node.shards('rooms', { count: 12 });
    const answerers = new Set();
    let [sent, isOver] = [0, false];
    const users = Array.from({ length: 4 }, async () => {
      while (!isOver) answerers.add(await rooms.request(`room ${sent++}`, null, { timeoutMs: 60_000 }));
    });
    await Promise.race([change(), ...users]).finally(() => {
      isOver = true;
    });
    await Promise.all(users);
    return answerers;
  };
  const expectOneAtATime = () =>
    expect(
      notes()
        .map(([what]) => what)
        .join(),
    ).toMatch(/^(began,ended,)+began$/);
  const kill = async () => {
    const victim = await owner();
    appendFileSync(log, `ended ${victim}\n`);
    process.kill(victim, 'SIGKILL');
    expect(await owner()).not.toBe(victim);
  };
  return { app, pids, owner, underLoad, expectOneAtATime, kill };
}

test('under node:cluster, workers are replaced under load, and a killed one’s singleton moves at once', async ({
  sandbox,
}) => {
  const { app, pids, owner, underLoad, expectOneAtATime, kill } = await stage(
    sandbox,
    `for (const _ of [1, 2, 3]) cluster.fork();
    cluster.on('exit', () => cluster.fork());`,
  );
  sandbox.run([app]);
  const answerers = await underLoad(async () => {
    for (const pid of await pids(3)) {
      process.kill(pid, 'SIGINT');
      await eventually(() => expect(isRunning(pid)).toBe(false));
      await pids(3);
    }
  });
  expect(answerers.size).toBeGreaterThan(3);
  await kill();
  await owner();
  expectOneAtATime();
});

test('under PM2, a reload fails no request, and a killed worker’s singleton moves at once', async ({ sandbox }) => {
  const { app, pids, owner, underLoad, expectOneAtATime, kill } = await stage(sandbox);
  // The last two keep it from asking its makers for news.
  const env = { PM2_HOME: join(sandbox.dir, 'pm2'), PM2_DISCRETE_MODE: 'true', PM2_DISABLE_VERSION_CHECK: 'true' };
  const pm2 = async (...args: string[]) =>
    expect(await sandbox.run([join(ROOT, 'node_modules/pm2/bin/pm2'), ...args], { env }).exited).toMatchObject({
      code: 0,
    });
  try {
    await pm2('start', app, '-i', '3', '--wait-ready', '--listen-timeout', '60000', '--kill-timeout', '15000');
    const before = await pids(3);
    await owner();
    const answerers = await underLoad(() => pm2('reload', 'app'));
    expect((await pids(3)).filter((pid) => before.includes(pid))).toEqual([]);
    expect(answerers.size).toBeGreaterThan(3);
    await kill();
    expectOneAtATime();
  } finally {
    await pm2('kill');
  }
});
