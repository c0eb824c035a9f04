import { expect } from 'vitest';
import { test } from '../support/sandbox.js';

test('it works under node:test, with mock timers too, and opens no thread, socket or file', async ({ sandbox }) => {
  const program = sandbox.script(`
    import assert from 'node:assert/strict';
    import { createHook } from 'node:async_hooks';
    import { once } from 'node:events';
    import { test } from 'node:test';
    import { createTestCluster } from 'forge-cluster/testing';

    for (const isMocked of [false, true])
      test('failover', async ({ mock }) => {
        if (isMocked) mock.timers.enable();
        const opened = [];
        const hook = createHook({ init: (_, type) => /WORKER|TCP|UDP|PIPE|FS|FILE/.test(type) && opened.push(type) }).enable();
        const cluster = await createTestCluster({ advanceTimers: isMocked ? (ms) => mock.timers.tick(ms) : undefined });
        const owners = [];
        for (const node of cluster.nodes)
          node.singleton('job', ({ signal }) => owners.push(node.id) && once(signal, 'abort'));
        await cluster.advance(1000);
        cluster.crash(owners[0]);
        await cluster.advance(10_000);
        hook.disable();
        assert.deepEqual([new Set(owners).size, opened], [2, []]);
      });`);
  // The clusters are not stopped, and must not keep the process alive.
  expect(await program.exited).toMatchObject({ code: 0, stdout: expect.stringMatching(/pass 2/) });
});
