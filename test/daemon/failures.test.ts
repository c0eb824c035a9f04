import { networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { generateKey } from '../../dist/wire/keys.js';
import { allSee, whole } from '../support/daemon.js';
import { eventually, faultLasts } from '../support/eventually.js';
import { ROOT } from '../support/program.js';
import { BRISK, test } from '../support/sandbox.js';

const hasIpv6 = Object.values(networkInterfaces()).some((entries) => entries.some(({ address }) => address === '::1'));
const HOUR_MS = 3_600_000;

describe.concurrent('real daemons', () => {
  test('never suspect a node whose host blocks its main thread for 20 s', async ({ sandbox }) => {
    const [n1] = await sandbox.cluster(1);
    const options = { ...sandbox.defaults, id: 'host', seeds: [n1.addr] };
    const host = sandbox.script(`
      import { startNode } from 'forge-cluster';
      const node = await startNode(${JSON.stringify(options)});
      await node.joined();
      const asked = [node.members(), node.setReady(true)];
      await new Promise(setImmediate);
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20_500);
      await Promise.all(asked);
      await node.stop();`);

    expect(await host.exited).toMatchObject({ code: 0, stderr: '' });
    await n1.logged({ id: 'host', reason: 'left' });
    expect(n1.statusesOf('host')).toEqual(['ALIVE', 'DEAD']);
  });

  test.for([
    ['with the default key', {}],
    [
      `with a key, on ${hasIpv6 ? 'IPv6' : 'IPv4'},`,
      { keys: [generateKey()], bind: hasIpv6 ? '[::1]:0' : '127.0.0.1:0' },
    ],
  ] as const)('%s find a crash, and take the node back with its cordon', async ([, settings], { sandbox }) => {
    const [n1, n2, n3] = await sandbox.cluster(3, { ...settings, detector: { heartbeatIntervalMs: 250 } });
    await n1.control.call('cordon', { id: 'n3', reason: 'new disks' });
    await allSee([n2, n3], 'n3', { cordoned: true });
    const before = await n1.member('n3');

    // A crash is told from silence by a stream that a watcher holds open.
    await eventually(async () => {
      for (const witness of [n1, n2]) expect((await witness.member('n3')).phi).not.toBeNull();
    });
    await n3.process.end('SIGKILL');
    for (const witness of [n1, n2]) {
      expect(await witness.logged({ id: 'n3', status: 'DEAD' })).toMatchObject({ planned: true });
    }
    // A witness that a busy machine has starved rightly drops what it saw, and falls back on silence.
    const wasStarved = [n1, n2].some((witness) => witness.hasStalled);
    expect(n1.events({ id: 'n3', status: 'DEAD' })[0].reason).toMatch(wasStarved ? /refused|silent/ : 'refused');

    await n3.start();
    await allSee([n1, n2, n3], 'n3', { status: 'ALIVE', addr: n3.addr, cordonReason: 'new disks' });
    expect((await n1.member('n3')).incarnation).toBeGreaterThan(before.incarnation);
    expect(await n1.members()).toHaveLength(3);
  });

  test('declare DEAD a node that is paused for long, which wakes to refute that and accuses nobody', async ({
    sandbox,
  }) => {
    // So much jitter is assumed that only 3 s of silence is suspect: far more than a busy machine causes, far less than the pause.
    const [n1, n2, n3] = await sandbox.cluster(3, {
      ...BRISK,
      detector: { ...BRISK.detector, minStdDevMs: 500, fallbackTimeoutMs: 3000 },
    });
    const accusedSince = (seen) =>
      n3
        .events({ event: 'member' })
        .slice(seen)
        .filter(({ status }) => status !== 'ALIVE');

    const before = await n1.member('n3');

    n3.process.signal('SIGSTOP');
    for (const witness of [n1, n2]) await witness.logged({ id: 'n3', status: 'DEAD', reason: 'silent' });
    // Past every timeout that the sleeper has.
    await faultLasts(BRISK.suspectTimeoutMs);
    const seenBefore = n3.events({ event: 'member' }).length;
    n3.process.signal('SIGCONT');

    await whole([n1, n2, n3]);
    await n3.logged({ code: 'OWN_STALL' });
    expect((await n1.member('n3')).incarnation).toBeGreaterThan(before.incarnation);
    expect(n1.statusesOf('n3').join(' ')).toMatch(/^(ALIVE SUSPECT )+DEAD ALIVE$/);
    await Promise.all([n3.hears('n1', 4), n3.hears('n2', 4)]);
    expect(accusedSince(seenBefore)).toEqual([]);
  });

  test('forgive a pause that is shorter than the grace', async ({ sandbox }) => {
    const [n1, n2] = await sandbox.cluster(2, { ...BRISK, majorityGraceMs: 60_000, suspectTimeoutMs: 60_000 });
    n2.process.signal('SIGSTOP');
    await n1.logged({ id: 'n2', status: 'SUSPECT' });
    n2.process.signal('SIGCONT');

    await n1.logged({ id: 'n2', status: 'ALIVE', reason: 'refuted' });
    expect(n1.statusesOf('n2')).not.toContain('DEAD');
  });

  test('take no notice of a wall clock that is years off, and jumps by hours', async ({ sandbox }) => {
    const [n1] = await sandbox.cluster(1);
    const n2 = sandbox.daemon({ id: 'n2', seeds: [n1.addr] });
    const withClock = (offsetMs: number) => ({
      nodeFlags: ['--require', join(ROOT, 'test/daemon/wrong-clock.cjs')],
      env: { CLOCK_OFFSET_MS: String(offsetMs) },
    });
    await n2.start(withClock(100_000 * HOUR_MS));
    await whole([n1, n2]);
    const clocksOfActors = n2.process.stderr.trim().split('\n').map(Number);
    expect(Math.min(...clocksOfActors) - Date.now()).toBeGreaterThan(99_000 * HOUR_MS);
    await n2.hears('n1', 4);
    expect(n2.statusesOf('n1')).toEqual(['ALIVE']);
    expect((await n2.member('n1')).lastHeardMs).toBeLessThan(60_000);
    expect((await n2.process.end()).code).toBe(0);

    await n2.start(withClock(-100_000 * HOUR_MS));
    await n1.sees('n2', { status: 'ALIVE', addr: n2.addr });
    expect(n1.statusesOf('n2')).toEqual(['ALIVE', 'DEAD', 'ALIVE']);
  });
});
