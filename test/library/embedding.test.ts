import { describe, expect } from 'vitest';
import { ForgeError, startNode } from '../../dist/index.js';
import { generateKey } from '../../dist/wire/keys.js';
import { eventually } from '../support/eventually.js';
import { bindAndRelease, listen } from '../support/peer.js';
import { test } from '../support/sandbox.js';

describe.concurrent('startNode', () => {
  test('runs several nodes in one process, and reports each member from itself on', async ({ sandbox }) => {
    const a = await sandbox.node({ id: 'a' });
    const changes = [];
    a.on('member', (change) => changes.push(change));
    const b = await sandbox.node({ id: 'b', seeds: [a.addr] });
    await Promise.all([a.joined(), b.joined()]);
    const steps = [
      [() => b.setTags({ zone: 'b' }), { reason: 'updated', tags: { zone: 'b' } }],
      [() => b.setReady(false), { ready: false }],
      [() => b.cordon('b'), { cordoned: true }],
      [() => a.uncordon('b'), { cordoned: false }],
      [() => b.stop(), { previous: 'ALIVE', status: 'DEAD', reason: 'left', planned: true }],
    ] as const;
    for (const [act, change] of steps) {
      await act();
      await eventually(() => expect(changes.at(-1)).toMatchObject({ id: 'b', ...change }));
    }

    expect(changes.slice(0, 2)).toMatchObject([
      { id: 'a', addr: a.addr, previous: null, status: 'ALIVE' },
      { id: 'b', addr: b.addr, previous: null, reason: 'joined' },
    ]);
    expect(changes).toHaveLength(2 + steps.length);
  });

  test('keeps a change of tags that is made while a reload is under way', async () => {
    const options = { id: 'a', bind: '127.0.0.1:0', keys: [generateKey()], tags: { from: 'start' } };
    const node = await startNode(options);
    try {
      options.tags = { from: 'reload' };
      await Promise.all([node.reload(), node.editTags({ later: 'edit' })]);
      expect((await node.members())[0].tags).toEqual({ from: 'reload', later: 'edit' });
    } finally {
      await node.stop();
    }
  });

  test('frees the port on dispose, and then refuses every call', async ({ sandbox }) => {
    const node = await sandbox.node({ id: 'a' });
    const stops = [];
    node.on('stopped', (error) => stops.push(error));
    const waiting = expect(node.joined()).rejects.toMatchObject({ code: 'STOPPED' });
    await expect(node.joined({ signal: AbortSignal.timeout(1) })).rejects.toMatchObject({ name: 'TimeoutError' });

    await Promise.all([node[Symbol.asyncDispose](), node.stop(), waiting]);
    await bindAndRelease(node.addr);
    expect(stops).toEqual([undefined]);
    for (const call of ['members', 'joined', 'reload']) {
      await expect(node[call]()).rejects.toMatchObject({ code: 'STOPPED' });
    }
    await expect(node.cordon('a')).rejects.toMatchObject({ code: 'STOPPED' });
  });

  test('rejects with a coded error, and changes nothing', async ({ sandbox }) => {
    const tags = { k: 'v'.repeat(511) };
    const node = await sandbox.node({ id: 'a', tags, dataDir: sandbox.dir });
    const attempts = [
      [() => startNode({ sedes: [] }), 'CONFIG_INVALID'],
      [() => startNode(null), 'CONFIG_INVALID'],
      [() => sandbox.node({ bind: node.addr }), 'ADDRESS_IN_USE'],
      // An address that is reserved for documentation is no machine's own.
      [() => sandbox.node({ bind: '192.0.2.1:0', keys: [generateKey()] }), 'ADDRESS_UNAVAILABLE'],
      [() => sandbox.node({ dataDir: sandbox.dir }), 'DATA_DIR_IN_USE'],
      [() => node.cordon('nobody'), 'UNKNOWN_MEMBER'],
      [() => node.cordon(7), 'INVALID_ARGUMENT'],
      [() => node.setTags({ k: 'v'.repeat(512) }), 'INVALID_ARGUMENT'],
      [() => node.setTags(Object.fromEntries(Array.from({ length: 33 }, (_, key) => [key, '']))), 'INVALID_ARGUMENT'],
      [() => node.setTags({ port: [80] }), 'INVALID_ARGUMENT'],
      [() => node.setReady('no'), 'INVALID_ARGUMENT'],
      [() => node.join([]), 'INVALID_ARGUMENT'],
    ] as const;
    for (const [attempt, code] of attempts) {
      const error = await attempt().catch((error) => error);
      expect(error, String(attempt)).toBeInstanceOf(ForgeError);
      expect(error.code, String(attempt)).toBe(code);
    }
    expect(await node.members()).toMatchObject([{ incarnation: 1, ready: true, tags }]);
  });

  test('bounds the calls under way', async ({ sandbox }) => {
    const node = await sandbox.node({ id: 'a' });
    const outcomes = await Promise.allSettled(Array.from({ length: 10_001 }, () => node.setReady(true)));
    expect(outcomes.filter(({ status }) => status === 'rejected')).toMatchObject([
      { reason: { code: 'LIMIT_EXCEEDED' } },
    ]);
  });

  test('stops a second node with the same id, and leaves the first alone', async ({ sandbox }) => {
    const first = await sandbox.node({ id: 'a' });
    const twin = await sandbox.node({ id: 'a', seeds: [first.addr] });
    const stopped = new Promise((resolve) => twin.on('stopped', resolve));
    await expect(twin.joined()).rejects.toMatchObject({ code: 'DUPLICATE_ID' });
    expect(await stopped).toMatchObject({ code: 'DUPLICATE_ID' });
    expect(await first.members()).toMatchObject([{ addr: first.addr, status: 'ALIVE' }]);
  });
});

describe.concurrent('a host program', () => {
  test('gets no signal handlers or output, and ends by itself once its nodes stop', async ({ sandbox }) => {
    const host = sandbox.script(`
      import { startNode } from 'forge-cluster';
      process.on('newListener', (name) => /^(SIG|unhandled|uncaught)/.test(name) && console.log(name));
      const listeners = process.listenerCount('exit');
      const options = ${JSON.stringify(sandbox.defaults)};
      await startNode({ ...options, bind: '${await listen(sandbox)}' }).catch(() => undefined);
      const a = await startNode({ ...options, id: 'a', dataDir: ${JSON.stringify(sandbox.dir)} });
      const b = await startNode({ ...options, id: 'b', seeds: [a.addr], detector: { heartbeatIntervalMs: 50 } });
      await b.joined();
      // Until the detector's thread is at work too.
      while (!(await b.detectorFigures())[0]?.peakPhi) await new Promise((resolve) => setTimeout(resolve, 25));
      await Promise.all([a.stop(), b.stop()]);
      if (process.listenerCount('exit') !== listeners) console.log('an exit listener is left');
      setTimeout(() => console.log('still running'), 5000).unref();`);
    expect(await host.exited).toEqual({ code: 0, stdout: '', stderr: '' });
  });

  test('is warned of a listener that throws, and its other listeners go on', async ({ sandbox }) => {
    const host = sandbox.script(`
      import { startNode } from 'forge-cluster';
      const node = await startNode(${JSON.stringify(sandbox.defaults)});
      node.on('member', () => { throw new Error('at once'); });
      node.on('member', async () => { throw new Error('later'); });
      node.on('member', ({ status }) => console.log(status));
      await node.stop();`);
    const { code, stdout, stderr } = await host.exited;
    expect({ code, stdout }).toEqual({ code: 0, stdout: 'ALIVE\nDEAD\n' });
    expect(stderr).toMatch(/LISTENER_THREW.*at once.*LISTENER_THREW.*later/s);
  });
});
