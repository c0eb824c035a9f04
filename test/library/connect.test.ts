import { once } from 'node:events';
import { mkdirSync, rmSync } from 'node:fs';
import { createServer, connect as dial } from 'node:net';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { connect } from '../../dist/index.js';
import { controlSocketOf } from '../../dist/storage/unix-sockets.js';
import { recorded } from '../quorum/contract/work.js';
import { eventually, faultLasts, throughout } from '../support/eventually.js';
import { ask, HTTP } from '../support/http.js';
import { LONG } from '../support/quorum.js';
import { Sandbox, test } from '../support/sandbox.js';

const soleVoter = (sandbox: Sandbox, settings = {}) =>
  sandbox.daemon({ id: 'n1', quorum: { voters: ['n1'] }, ...settings }).start();

/** A process that runs the singleton `job`, and then does this. */
async function worker(sandbox: Sandbox, daemon: { dataDir: string }, ttlMs: number, then = '') {
  const program = sandbox.script(`${Sandbox.connecting(daemon)}
    node.singleton('job', ({ isValid }) => new Promise(() => { console.log('running'); ${then} }), { ttlMs: ${ttlMs} });`);
  await program.printed('running');
  return program;
}

describe.concurrent('connect', () => {
  test.for([
    [{ dataDir: '/nonexistent' }, 'NOT_RUNNING', 'forge-cli agent'],
    [{ config: '/nonexistent.json' }, 'CONFIG_INVALID', 'no such file'],
    [{ config: 'a', dataDir: 'b' }, 'INVALID_ARGUMENT', 'keep one'],
    [{ datadir: 'b' }, 'INVALID_ARGUMENT', 'dataDir'],
    ['node.json', 'INVALID_ARGUMENT', 'object'],
  ])('refuses %j', async ([options, code, says]) => {
    await expect(connect(options)).rejects.toMatchObject({ code, message: expect.stringContaining(says) });
  });

  test('starts no thread, loads none of the daemon, and lets its process end when it stops', async ({ sandbox }) => {
    const n1 = await soleVoter(sandbox);
    const program = sandbox.script(`${Sandbox.connecting(n1)}
      import { createRequire } from 'node:module';
      node.handle('echo', (body) => body);
      await node.withLease('job', () => node.request('n1', 'echo'));
      const loaded = Object.keys(createRequire(process.cwd() + '/').cache).filter((path) => /lmdb|koffi|pino/.test(path));
      console.log(process.report.getReport().workers.length, loaded.length);
      await node.stop();`);
    expect(await program.exited).toEqual({ code: 0, stdout: '0 0\n', stderr: '' });
    expect(await n1.members()).toMatchObject([{ status: 'ALIVE' }]);
  });

  test('gives the events so far, and a change is in `pick` by the time that its call resolves', async ({ sandbox }) => {
    const [n1] = await sandbox.cluster(2);
    const node = await sandbox.connect(n1);
    const events = [];
    node.on('event', (event) => events.push(event));
    expect(node.pick('key', 2)).toHaveLength(2);
    await node.cordon('n2');
    expect(node.pick('key', 2)).toMatchObject([{ id: 'n1' }]);
    await eventually(() =>
      expect(events).toMatchObject([
        { id: 'n1', previous: null },
        { id: 'n2', previous: null },
        { event: 'joined' },
        { id: 'n2', cordoned: true },
      ]),
    );
    expect(() => node.quorum).toThrow(expect.objectContaining({ code: 'QUORUM_OFF' }));
  });

  test('each client is an owner and a handler of its own', async ({ sandbox }) => {
    const n1 = await soleVoter(sandbox, HTTP);
    const clients = await Promise.all([0, 1, 2].map(() => sandbox.connect(n1)));
    const leases = [];
    const groups = clients.map((client, n) => {
      client.handle('who', () => n);
      client.on('lease', ({ shard }) => shard === undefined && leases.push(n));
      return client.shards('rooms', { count: 6, handle: () => n, ...LONG });
    });
    // A call follows the handler on its client's socket, so its answer shows that the daemon knows of the handler.
    await Promise.all(clients.map((client) => client.members()));
    expect((await clients[0].broadcast('who')).map(({ id, value }) => id + value).sort()).toEqual([
      'n10',
      'n11',
      'n12',
    ]);
    const turns = [];
    while (turns.length < 3) turns.push(await clients[0].request('n1', 'who'));
    expect(turns.sort()).toEqual([0, 1, 2]);

    await clients[1].acquireLease('job', LONG);
    expect([await clients[2].tryAcquireLease('job'), leases]).toEqual([null, [1]]);
    await eventually(() => expect(groups.map((group) => group.owned().length)).toEqual([2, 2, 2]));
    await eventually(async () =>
      expect((await ask(n1.httpAddr, '/metrics')).body).toContain('forge_work_running{kind="shards",name="rooms"} 6'),
    );
    await n1.logged({ event: 'lease', name: 'job', reason: 'granted' });
  });

  test('the work of a process that is killed moves at once, and its requests fail', async ({ sandbox }) => {
    const n1 = await soleVoter(sandbox);
    await worker(sandbox, n1, LONG.ttlMs, `node.handle('die', () => process.kill(process.pid, 'SIGKILL'))`);
    const rival = await sandbox.connect(n1);
    const { on, runsOn } = recorded();
    rival.singleton('job', on('rival'));
    await eventually(() =>
      expect(rival.request('n1', 'die')).rejects.toMatchObject({ code: 'HANDLER_FAILED', mayHaveRun: true }),
    );
    await runsOn('rival');
    await n1.logged({ event: 'lease', name: 'job', reason: 'lost' });
  });

  test('a proxy that dies proves nothing of the process behind it', async ({ sandbox }) => {
    const n1 = await soleVoter(sandbox);
    const dataDir = join(sandbox.dir, 'proxied');
    const streams = [];
    const proxy = createServer((near) => {
      const far = dial(controlSocketOf(n1.dataDir));
      streams.push(near, far);
      near.pipe(far).pipe(near);
    });
    mkdirSync(join(dataDir, 'sockets'), { recursive: true });
    await once(proxy.listen(controlSocketOf(dataDir)), 'listening');
    await using client = await connect({ dataDir });
    const lease = await client.acquireLease('job', LONG);
    await n1.logged({ event: 'lease', reason: 'granted' });

    proxy.close();
    for (const stream of streams) stream.destroy();
    await n1.logged({ event: 'lease', reason: 'lost' });
    await throughout(500, async () =>
      expect((await n1.control.call('lease', { name: 'job' })).held?.token).toBe(lease.token),
    );
    expect(lease.isValid()).toBe(true);
  });

  test('a worker that hangs loses its work, and knows it when it wakes', async ({ sandbox }) => {
    const n1 = await soleVoter(sandbox);
    const hung = await worker(
      sandbox,
      n1,
      3000,
      `process.getBuiltinModule('node:fs').readSync(0, Buffer.alloc(1)); console.log(isValid())`,
    );
    const { on, runsOn } = recorded();
    (await sandbox.connect(n1)).singleton('job', on('rival'));
    await runsOn('rival');
    hung.child.stdin.write('\n');
    await hung.printed('running\nfalse');
  });

  test.for(['SIGTERM', 'SIGKILL'] as const)(
    'outlives %s of its daemon, with its work, its handlers and its view',
    async (signal, { sandbox }) => {
      const n1 = await soleVoter(sandbox);
      const n2 = await sandbox.daemon({ id: 'n2', seeds: [n1.addr], quorum: n1.settings.quorum }).start();
      const [node, peer] = await Promise.all([n2, n1].map((daemon) => sandbox.connect(daemon)));
      const { calls, on, runsOn } = recorded();
      node.handle('echo', (body) => body);
      peer.handle('echo', (body) => body);
      node.singleton('job', on('n2'), LONG);
      const lease = await node.acquireLease('bare', LONG);
      await runsOn('n2');
      const events = [];
      node.on('event', (event) => events.push(event));

      await n2.process.end(signal);
      await eventually(() => expect(events).toContainEqual(expect.objectContaining({ code: 'DAEMON_LOST' })));
      expect(node.pick('key', 2).map(({ id }) => id)).toContain('n1');
      const waiting = node.request('n1', 'echo', 'waited', { timeoutMs: 60_000 });
      await n2.start();
      expect([await waiting, node.addr]).toEqual(['waited', n2.addr]);
      await eventually(async () => expect(await peer.request('n2', 'echo', 'again')).toBe('again'));
      expect([calls.length, calls[0].isValid(), lease.isValid()]).toEqual([1, true, true]);
      expect(events.filter(({ id, event }) => id === 'n1' || event === 'joined')).toEqual([]);
      await lease.release();
      await (await peer.acquireLease('bare')).release();
    },
  );

  test('`leave` waits for a client whose work takes long to drain, and stops it', async ({ sandbox }) => {
    const n1 = await soleVoter(sandbox);
    const node = await sandbox.connect(n1);
    const { calls, on, runsOn } = recorded(() => faultLasts(11_000));
    node.singleton('job', on('slow'), { ...LONG, drainTimeoutMs: 60_000 });
    await runsOn('slow');
    await Promise.all([n1.control.call('leave'), once(node, 'stopped'), n1.process.exited]);
    expect(n1.events({ event: 'lease' })).toMatchObject([
      { reason: 'granted' },
      { token: calls[0].token, reason: 'released' },
    ]);
  });

  test('says so while its daemon is away, and stops if another takes its place', async ({ sandbox }) => {
    const n1 = await sandbox.daemon({ id: 'n1' }).start();
    const node = await sandbox.connect(n1);
    const stopped = once(node, 'stopped');
    await n1.process.end();
    await expect(node.members()).rejects.toMatchObject({ code: 'NOT_RUNNING' });
    await expect(node.request('n1', 'any', null, { timeoutMs: 50 })).rejects.toMatchObject({ mayHaveRun: false });
    rmSync(join(n1.dataDir, 'state.json'));
    await n1.configure({ id: 'other' }).start();
    expect(await stopped).toMatchObject([{ code: 'CONFIG_INVALID' }]);
  });
});
