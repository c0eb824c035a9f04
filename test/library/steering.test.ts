import { expect } from 'vitest';
import { test } from '../support/sandbox.js';

const ownersOf = (node) => node.pick('key', 9).map(({ id }) => id);

test('pick works from the start, agrees between nodes, and follows cordons and readiness', async ({ sandbox }) => {
  const n1 = await sandbox.node({ id: 'n1' });
  expect(n1.pick('key')).toMatchObject([{ id: 'n1', addr: n1.addr }]);
  const n2 = await sandbox.node({ id: 'n2', seeds: [n1.addr], tags: { role: 'db' } });
  await Promise.all([n1.joined(), n2.joined()]);
  await expect.poll(() => [ownersOf(n1).length, ownersOf(n2)]).toEqual([2, ownersOf(n1)]);
  expect(n1.pick('key', 9, { tags: { role: 'db' } })).toMatchObject([{ id: 'n2' }]);

  await n1.cordon('n2');
  expect(ownersOf(n1)).toEqual(['n1']);
  await n1.setReady(false);
  await expect.poll(() => ownersOf(n2)).toEqual([]);
  expect(() => n1.pick('key', 1.5)).toThrow(expect.objectContaining({ code: 'INVALID_ARGUMENT' }));
});

test('a host that is stuck shows as ALIVE but not ready, until it recovers', async ({ sandbox }) => {
  const n1 = await sandbox.daemon({ id: 'n1' }).start();
  const options = { ...sandbox.defaults, id: 'host', seeds: [n1.addr], stuckAfterMs: 500 };
  const host = sandbox.script(`
    import { existsSync } from 'node:fs';
    import { startNode } from 'forge-cluster';
    await (await startNode(${JSON.stringify(options)})).joined();
    while (!existsSync(${JSON.stringify(`${sandbox.dir}/go`)})) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 50);
  `);
  await n1.sees('host', { status: 'ALIVE', ready: false });
  expect((await n1.cli('node', 'explain', 'host')).stdout).toContain('slow or busy, not dead');
  sandbox.write('go', '');
  await n1.sees('host', { status: 'ALIVE', ready: true });
  expect(host.isRunning).toBe(true);
});

test('a slip in the options is refused, not ignored', async ({ sandbox }) => {
  const node = await sandbox.node({ id: 'n1' });
  for (const options of [{ tag: { role: 'db' } }, { tags: null }]) {
    expect(() => node.pick('key', 1, options)).toThrow(expect.objectContaining({ code: 'INVALID_ARGUMENT' }));
  }
  await expect(node.joined(AbortSignal.abort())).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' });
});

test('a seed that the bound address cannot reach is not blamed for it', async ({ sandbox }) => {
  const node = await sandbox.node({ id: 'n1' });
  await expect(node.join(['[::1]:1'])).rejects.toMatchObject({
    code: 'JOIN_FAILED',
    message: expect.stringContaining('"bind"'),
  });
});
