import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect } from 'vitest';
import { generateKey } from '../../dist/wire/keys.js';
import { allSee, whole } from '../support/daemon.js';
import { BRISK, test } from '../support/sandbox.js';

describe.concurrent('real daemons', () => {
  test.for([
    ['without a key', {}],
    ['with a key', { keys: [generateKey()] }],
  ] as const)('%s find a crash, and take the node back with its cordon', async ([, settings], { sandbox }) => {
    const [n1, n2, n3] = await sandbox.cluster(3, settings);
    await n1.control.call('cordon', 'n3', { reason: 'new disks' });
    await allSee([n2, n3], 'n3', { cordoned: true });
    const before = await n1.member('n3');

    await n3.process.end('SIGKILL');
    for (const witness of [n1, n2]) {
      expect(await witness.logged({ id: 'n3', status: 'DEAD' })).toMatchObject({ planned: true });
    }

    await n3.start();
    await allSee([n1, n2, n3], 'n3', { status: 'ALIVE', addr: n3.addr, cordonReason: 'new disks' });
    expect((await n1.member('n3')).incarnation).toBeGreaterThan(before.incarnation);
    expect(await n1.members()).toHaveLength(3);
  });

  test('bury a node that is paused for long, which wakes to clear its name and accuses nobody', async ({ sandbox }) => {
    const [n1, n2, n3] = await sandbox.cluster(3, BRISK);
    const before = await n1.member('n3');

    n3.process.signal('SIGSTOP');
    for (const witness of [n1, n2]) await witness.logged({ id: 'n3', status: 'DEAD', reason: 'silent' });
    // Past every timeout that the sleeper has.
    await sleep(BRISK.suspectTimeoutMs);
    n3.process.signal('SIGCONT');

    await whole([n1, n2, n3]);
    await n3.logged({ code: 'OWN_STALL' });
    expect((await n1.member('n3')).incarnation).toBeGreaterThan(before.incarnation);
    expect(n1.statusesOf('n3')).toEqual(['ALIVE', 'SUSPECT', 'DEAD', 'ALIVE']);
    await sleep(BRISK.detector.fallbackTimeoutMs);
    expect([n3.statusesOf('n1'), n3.statusesOf('n2')]).toEqual([['ALIVE'], ['ALIVE']]);
  });
});
