import { copyFileSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { generateKey } from '../../dist/wire/keys.js';
import { whole } from '../support/daemon.js';
import { throughout } from '../support/eventually.js';
import { expectFailure } from '../support/program.js';
import { test } from '../support/sandbox.js';

describe.concurrent('a newcomer', () => {
  test('with a taken id stops, even from a copied data directory, and the holder is undisturbed', async ({
    sandbox,
  }) => {
    const [n1, n2] = await sandbox.cluster(2);
    const { addr, incarnation } = await n1.member('n2');
    const blank = sandbox.daemon({ id: 'n2', seeds: [n1.addr] });
    const copied = sandbox.daemon({ id: 'n2' });
    mkdirSync(copied.dataDir);
    await n2.control.call('uncordon', { id: 'n2' });
    copyFileSync(join(n2.dataDir, 'state.json'), join(copied.dataDir, 'state.json'));

    for (const exit of await Promise.all([blank.launch().exited, copied.launch().exited])) {
      expectFailure(exit, 1, 'DUPLICATE_ID', addr);
    }
    expect(await n1.member('n2')).toMatchObject({ addr, incarnation, status: 'ALIVE' });
    expect(n1.events({ event: 'member', id: 'n2' })).toHaveLength(1);
  });

  test('from another cluster, or without the key, is never admitted and is told why, once', async ({ sandbox }) => {
    const keys = [generateKey()];
    const [n1] = await sandbox.cluster(1, { keys });
    const outsiders = [
      [{ id: 'elsewhere', keys, cluster: 'staging' }, /cluster/],
      [{ id: 'wrong-key', keys: [generateKey()] }, /same key/],
      [{ id: 'no-key' }, /same key/],
    ] as const;

    await Promise.all(
      outsiders.map(async ([settings, cause]) => {
        const outsider = await sandbox.daemon({ ...settings, seeds: [n1.addr] }).start();
        expect((await outsider.logged({ code: 'NOT_JOINED' })).message.replace(/^.*trying/, '')).toMatch(cause);
        // It tries again at least once a second.
        await throughout(2000, () => expect(outsider.events({ code: 'NOT_JOINED' })).toHaveLength(1));
        expect(await outsider.members()).toHaveLength(1);
      }),
    );
    expect(await n1.members()).toHaveLength(1);
    expect([n1.events({ code: 'WRONG_CLUSTER' }).length, n1.events({ code: 'BAD_TRAFFIC' }).length]).toEqual([1, 1]);
  });

  test('finds its seed by name', async ({ sandbox }) => {
    const [n1] = await sandbox.cluster(1);
    await whole([n1, await sandbox.daemon({ id: 'n2', seeds: [n1.addr.replace('127.0.0.1', 'localhost')] }).start()]);
  });
});
