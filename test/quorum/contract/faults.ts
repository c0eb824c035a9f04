import { expect, test } from 'vitest';
import { eventually } from '../../support/eventually.js';
import { acquireThrough, hasStatus, leasesOf } from '../../support/quorum.js';
import type { Stage } from './stage.js';

export function faultTests(stage: Stage) {
  test('a holder that is cut off knows before a rival is granted its lease', async () => {
    // The holder runs on in this process, and its only way to the quorum goes silent.
    const gate = await stage.sandbox.daemon({ id: 'gate', ...stage.settings }).start();
    const lease = await acquireThrough(gate, 'cut off', { ttlMs: stage.shortTtlMs });
    gate.process.signal('SIGSTOP');
    const rival = await stage.a.acquireLease('cut off');
    expect(lease.isValid()).toBe(false);
    expect(rival.token).toBeGreaterThan(lease.token);

    gate.process.signal('SIGCONT');
    await lease.release();
    expect(await leasesOf(stage.b)).toContainEqual(expect.objectContaining({ token: rival.token }));
    await Promise.all([rival.release(), gate.control.call('leave')]);
  });

  test('a lease lives through the loss of the leader, and then passes on with a higher token', async () => {
    const ttlMs = 20_000;
    const lease = await stage.a.acquireLease('failover', { ttlMs });
    const rival = stage.b.acquireLease('failover');
    const bringBack = await stage.backEnd.killLeader(stage);

    const killedAtMs = performance.now();
    await eventually(() => expect(performance.now() + lease.remainingMs()).toBeGreaterThan(killedAtMs + ttlMs));
    expect(lease.isValid()).toBe(true);
    await lease.release();
    const next = await rival;
    expect(next.token).toBeGreaterThan(lease.token);
    await Promise.all([next.release(), bringBack()]);
    await hasStatus(stage.daemon, { quorate: true });
  });
}
