import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { generateKey } from '../../dist/wire/keys.js';
import { ROOT } from '../support/program.js';
import { type Sandbox, test } from '../support/sandbox.js';

const dist = (path: string) => JSON.stringify(new URL(`../../dist/${path}`, import.meta.url).href);

/** Runs a node, a detector, and a child process with the threads' options. */
const EVERY_THREAD = `import { spawnSync } from 'node:child_process';
  import { startNode } from 'forge-cluster';
  import { DetectorPool } from ${dist('actors/detector/pool.js')};
  import { THREAD_OPTIONS } from ${dist('actors/runtime/thread-options.js')};
  const node = await startNode({ id: 'a', bind: '127.0.0.1:0' });
  const detector = new DetectorPool(console.error);
  await detector.assess(Float64Array.of(1000, 1000, 10));
  const { execArgv, env } = THREAD_OPTIONS;
  console.log(spawnSync(process.execPath, [...execArgv, '--eval', ''], { env }).status);
  await Promise.all([node.stop(), detector.pool.destroy()]);`;

/** A preload that counts the threads in which it has run. */
function preload(sandbox: Sandbox, name: string) {
  const log = sandbox.write('runs', '');
  const source = `process.getBuiltinModule('fs').appendFileSync(${JSON.stringify(log)}, '.');`;
  return { path: sandbox.write(name, source), runs: () => readFileSync(log, 'utf8').length };
}

test.for(['--require ', '-r ', '--import='])('an agent stays out of our threads: %s', async (flag, { sandbox }) => {
  const agent = preload(sandbox, 'an agent.cjs');
  const { exited } = sandbox.script(EVERY_THREAD, { env: { NODE_OPTIONS: `${flag}"${agent.path}"` } });

  expect(await exited).toEqual({ code: 0, stdout: '0\n', stderr: '' });
  expect(agent.runs()).toBe(1);
});

test('Yarn’s loader runs in each of our threads, without the agent beside it', async ({ sandbox }) => {
  mkdirSync(join(sandbox.dir, 'my app'));
  const pnp = preload(sandbox, 'my app/.pnp.cjs');
  const agent = sandbox.write('agent.cjs', `if (!require('worker_threads').isMainThread) throw new Error('agent');`);
  const { exited } = sandbox.script(EVERY_THREAD, { env: { NODE_OPTIONS: `-r ${agent} --require "${pnp.path}"` } });

  expect(await exited).toEqual({ code: 0, stdout: '0\n', stderr: '' });
  expect(pnp.runs()).toBe(['host', 'network', 'membership', 'detector', 'child'].length);
});

test('a node in a worker of node:cluster keeps its port when that worker is disconnected', async ({ sandbox }) => {
  const program = sandbox.write(
    'cluster.mjs',
    `import cluster from 'node:cluster';
    import { once } from 'node:events';
    import { bindSockets } from ${dist('actors/network/sockets.js')};
    if (cluster.isPrimary) cluster.fork();
    else {
      const { tcp, udp, port } = await bindSockets({ host: '127.0.0.1', port: 0 });
      await once(cluster.worker.disconnect(), 'disconnect');
      console.log(tcp.listening, udp.address().port === port);
      process.exit();
    }`,
  );
  expect(await sandbox.run([program]).exited).toMatchObject({ stdout: 'true true\n' });
});

describe('under the permission model', () => {
  const model = process.allowedNodeEnvironmentFlags.has('--permission') ? '--permission' : '--experimental-permission';
  const net = process.allowedNodeEnvironmentFlags.has('--allow-net') ? ['--allow-net'] : [];
  const run = (sandbox: Sandbox, flags: string[], source: string) =>
    sandbox.script(source, { nodeFlags: [model, '--allow-fs-read', `${ROOT}*`, ...net, ...flags] }).exited;
  const start = (options: object) => `import { startNode } from 'forge-cluster';
    await startNode(${JSON.stringify({ id: 'a', bind: 'localhost:0', keys: [generateKey()], ...options })}).then(
      (node) => node.stop().then(() => console.log('ran')),
      ({ code, message }) => console.log(code, message),
    );`;

  test('a plain member needs only threads', async ({ sandbox }) => {
    expect(await run(sandbox, ['--allow-worker'], start({}))).toMatchObject({ code: 0, stdout: 'ran\n' });
  });

  test('a start names every flag that is missing', async ({ sandbox }) => {
    const dataDir = join(sandbox.dir, 'data');
    const { stdout } = await run(sandbox, [], start({ dataDir, quorum: { voters: ['a'] } }));
    expect(stdout).toMatch(/^NOT_SUPPORTED /);
    expect(stdout).toContain(
      `--allow-worker --allow-addons --allow-child-process --allow-fs-read=${dataDir}/* --allow-fs-write=${dataDir}/*`,
    );
  });

  test('our threads are denied what the host is', async ({ sandbox }) => {
    const probe = `console.log(process.permission?.has('fs.write'))`;
    const source = `import { Worker } from 'node:worker_threads';
      import { THREAD_OPTIONS } from ${dist('actors/runtime/thread-options.js')};
      new Worker(${JSON.stringify(probe)}, { ...THREAD_OPTIONS, eval: true });`;
    expect(await run(sandbox, ['--allow-worker'], source)).toMatchObject({ stdout: 'false\n' });
  });
});
