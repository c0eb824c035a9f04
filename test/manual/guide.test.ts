// Each recipe that needs nothing but Node. The others are in test/system/guide.test.ts.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { eventually } from '../support/eventually.js';
import { blockWith, cloneIn, cloneWithDaemon, runCommand, takesOver, tokensOf } from '../support/manual.js';
import { expectFailure, ROOT } from '../support/program.js';
import { type Sandbox, test } from '../support/sandbox.js';

async function serve(sandbox: Sandbox, file: string) {
  const program = sandbox.run([file], { env: { PORT: '0' } });
  await program.printed(/port \d+\n/);
  const url = `http://localhost:${program.stdout.match(/\d+/)}`;
  const ask = async (path: string, method = 'GET') => (await fetch(url + path, { method })).json();
  return { program, ask };
}

test('the singleton runs in one process, and moves on Ctrl-C, a kill and a pause', async ({ sandbox }) => {
  const { hasWaiters } = await cloneWithDaemon(sandbox);
  let owner = sandbox.run(['singleton.js']);
  let token = await takesOver(owner);
  for (const signal of ['SIGINT', 'SIGKILL', 'SIGSTOP'] as const) {
    const heir = sandbox.run(['singleton.js']);
    await hasWaiters('billing', 1);
    expect(heir.stdout).toBe('');
    owner.signal(signal);
    token = await takesOver(heir, token);
    if (signal === 'SIGINT') expect(await owner.exited).toMatchObject({ code: 0, stderr: '' });
    owner = heir;
  }
});

test('the commands for watching the work show it, and a revocation moves it', async ({ sandbox }) => {
  const { hasWaiters } = await cloneWithDaemon(sandbox);
  const owner = sandbox.run(['singleton.js']);
  const token = await takesOver(owner);
  const heir = sandbox.run(['singleton.js']);
  await hasWaiters('billing', 1);
  const [status, show, shards, revoke, cordon] = blockWith('lease show').split('\n');
  const run = (line: string) => runCommand(sandbox, line).exited;
  expect((await run(status)).stdout).toContain('billing');
  expect(await run(show)).toMatchObject({ code: 0, stdout: expect.stringContaining(String(token)) });
  expect(await run(shards)).toMatchObject({ code: 0 });
  expect(await run(revoke)).toMatchObject({ code: 0 });
  await takesOver(heir, token);
  expectFailure(await run(cordon), 1, 'NO_SUCCESSOR');
});

test.for(['cron.js', 'node-cron.js'])('%s runs no tick twice, and goes on after a kill', async (file, { sandbox }) => {
  await cloneWithDaemon(sandbox);
  const replicas = [sandbox.run([file]), sandbox.run([file])];
  const ticksOf = (...some) => some.flatMap(({ stdout }) => stdout.match(/\d\d:\d\d:\d\d/g) ?? []);
  await eventually(() => expect(ticksOf(...replicas).length).toBeGreaterThan(2));
  const [busy, idle] = replicas.sort((a, b) => ticksOf(b).length - ticksOf(a).length);
  await busy.end('SIGKILL');
  const before = ticksOf(idle).length;
  await eventually(() => expect(ticksOf(idle).length).toBeGreaterThan(before));
  expect(ticksOf(...replicas)).toEqual([...new Set(ticksOf(...replicas))]);
});

test('a key’s count is in one process, and goes on in the other after Ctrl-C', async ({ sandbox }) => {
  const { node } = await cloneWithDaemon(sandbox);
  const servers = await Promise.all([serve(sandbox, 'shards.js'), serve(sandbox, 'shards.js')]);
  await eventually(async () =>
    expect((await node.quorum.groups())[0].owners.map(({ shards }) => shards.length)).toEqual([16, 16]),
  );
  const { owner } = await servers[0].ask('/lobby');
  expect(await servers[1].ask('/lobby')).toEqual({ count: 2, owner });

  const [first, heir] = servers[0].program.child.pid === owner ? servers : servers.reverse();
  expect(await first.program.end('SIGINT')).toMatchObject({ code: 0, stderr: '' });
  expect(await heir.ask('/lobby')).toEqual({ count: 3, owner: heir.program.child.pid });
});

test('an invalidation empties every process’s cache, and counts a process that is paused', async ({ sandbox }) => {
  const { node } = await cloneWithDaemon(sandbox);
  const [a, b] = await Promise.all([serve(sandbox, 'cache.js'), serve(sandbox, 'cache.js')]);
  await eventually(async () => expect(await node.broadcast('invalidate', 'nothing')).toHaveLength(2));
  const prices = async () => [(await a.ask('/tea')).price, (await b.ask('/tea')).price];
  sandbox.write('prices.json', '{ "tea": 3 }');
  expect(await prices()).toEqual([3, 3]);
  sandbox.write('prices.json', '{ "tea": 4 }');
  expect(await prices()).toEqual([3, 3]);
  expect(await a.ask('/tea', 'DELETE')).toEqual({ missed: 0 });
  expect(await prices()).toEqual([4, 4]);

  b.program.signal('SIGSTOP');
  expect(await a.ask('/tea', 'DELETE')).toEqual({ missed: 1 });
});

test('the unit test passes under node:test, and fails if every node sends the report', async ({ sandbox }) => {
  cloneIn(sandbox);
  const run = () => sandbox.run(['--test', '--test-reporter=tap', 'report.test.js']).exited;
  expect(await run()).toMatchObject({ code: 0, stdout: expect.stringContaining('# pass 1') });
  sandbox.write('report.test.js', blockWith('createTestCluster').replace("every('report'", 'every(node.id'));
  expect(await run()).toMatchObject({ code: 1, stdout: expect.stringContaining('ERR_ASSERTION') });
});

test('under PM2 one worker bills at a time, and a reload moves the job to a new worker', async ({ sandbox }) => {
  const { hasWaiters } = await cloneWithDaemon(sandbox);
  // The last two keep it from asking its makers for news.
  const env = { PM2_HOME: join(sandbox.dir, 'pm2'), PM2_DISCRETE_MODE: 'true', PM2_DISABLE_VERSION_CHECK: 'true' };
  const pm2 = async (line: string) => {
    const exit = await sandbox.run([join(ROOT, 'node_modules/pm2/bin/pm2'), ...line.split(' ').slice(1)], { env })
      .exited;
    expect(exit).toMatchObject({ code: 0 });
    return exit.stdout;
  };
  const [start, reload] = blockWith('pm2 start').split('\n');
  const log = sandbox.write('log', '');
  const steps = () => Array.from(readFileSync(log, 'utf8').matchAll(/process (\d+) .* (\d+)\n/g));
  try {
    await pm2(`${start} --merge-logs --output ${log}`);
    await hasWaiters('billing', 3);
    const old = (await pm2('pm2 pid singleton')).split('\n');
    await eventually(() => expect(old).toContain(steps()[0][1]));
    await pm2(reload);
    await eventually(() => expect(old).not.toContain(steps().at(-1)[1]));
    const tokens = tokensOf({ stdout: readFileSync(log, 'utf8') });
    expect(tokens).toEqual(tokens.toSorted((a, b) => a - b));
  } finally {
    await pm2('pm2 kill');
  }
});
