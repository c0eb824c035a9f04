import { beforeAll, expect, test } from 'vitest';
import type { Lease } from '../../../dist/index.js';
import { eventually } from '../../support/eventually.js';
import { expectFailure } from '../../support/program.js';
import { hasStatus, rosterOf } from '../../support/quorum.js';
import { runFamily } from './lease-run.js';
import type { Stage } from './stage.js';

/** One outage, in order. */
export function outageTests(stage: Stage) {
  let lease: Lease;
  let family: Awaited<ReturnType<typeof runFamily>>;
  let waiting: Promise<Lease>;

  beforeAll(async () => {
    family = await runFamily(stage.daemon, 'stubborn', '5s', 'echo asked to stop');
    lease = await stage.a.acquireLease('outage', { ttlMs: stage.shortTtlMs });
    await stage.backEnd.takeMajorityAway();
  });

  test('a lease lapses within its ttl', async () => {
    expect(lease.remainingMs()).toBeLessThan(stage.shortTtlMs);
    await eventually(() => expect(lease.signal.reason).toMatchObject({ code: 'LEASE_LOST' }));
    expect(lease.isValid()).toBe(false);
    waiting = stage.b.acquireLease('outage');
  });

  test('lease run asks its command to stop, kills the whole group, and exits 1', async () => {
    const exit = await family.run.exited;
    expectFailure(exit, 1, 'LEASE_LOST', 'stubborn');
    expect(exit.stdout).toContain('asked to stop');
    expect(family.survivors()).toEqual([]);
  });

  test('every member says so, and commands fail with NO_QUORUM', async () => {
    for (const node of [stage.a, stage.b, stage.daemon]) await hasStatus(node, { quorate: false, leader: null });
    const commands = [['lease', 'ls'], ['roster', 'evict', 'a'], ['leave']];
    for (const exit of await Promise.all(commands.map((args) => stage.daemon.cli(...args))))
      expectFailure(exit, 1, 'NO_QUORUM');
  });

  test('gossip goes on, and the roster can be read but admits nobody', async () => {
    await stage.member('latecomer');
    await stage.daemon.sees('latecomer');
    expect(await rosterOf(stage.daemon)).toContain('a');
    expect(await rosterOf(stage.daemon)).not.toContain('latecomer');
  });

  test('messages go on, and a shard’s request waits in vain', async () => {
    using _ = stage.b.handle('ping', () => 'pong');
    expect(await stage.a.request('b', 'ping')).toBe('pong');
    await using group = stage.a.shards('unowned', { count: 1, handle: () => 'handled' });
    await expect(group.request('key', null, { timeoutMs: 200 })).rejects.toMatchObject({
      code: 'TIMEOUT',
      mayHaveRun: false,
      message: expect.stringContaining('no owner'),
    });
  });

  test('all recovers unaided once the majority is back', async () => {
    await stage.backEnd.bringMajorityBack();
    expect((await waiting).token).toBeGreaterThan(lease.token);
    await hasStatus(stage.a, { quorate: true });
    await eventually(async () => expect(await rosterOf(stage.daemon)).toContain('latecomer'));
  });
}
