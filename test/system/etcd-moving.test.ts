import { cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { eventually } from '../support/eventually.js';
import { hasProblem, nextToken } from '../support/quorum.js';
import { test } from '../support/sandbox.js';
import { etcdIn } from './etcd-fixtures.js';

const maxLeaseTtlMs = 5000;
const refusal = (code: string, generation: number) => ({
  code,
  message: expect.stringContaining(`"quorum.generation" to ${generation}`),
});

describe.concurrent('tokens never fall', () => {
  test('from voters to etcd, and back, and to etcd again', async ({ sandbox }) => {
    const { endpoints } = await etcdIn(sandbox).start({ size: 1 });
    const [onVoters, onEtcd] = [{ voters: ['a'] }, { etcd: endpoints }];
    const start = (backEnd: object, generation: number) =>
      sandbox.node({ id: 'a', dataDir: join(sandbox.dir, 'a'), quorum: { ...backEnd, generation, maxLeaseTtlMs } });
    let node = await start(onVoters, 0);
    let token = await nextToken(node);

    for (const [last, backEnd] of [onEtcd, onVoters, onEtcd].entries()) {
      const { epoch } = await node.quorum.roster();
      await node.stop();
      await expect(start(backEnd, last)).rejects.toMatchObject(refusal('CONFIG_INVALID', last + 1));
      rmSync(join(sandbox.dir, 'a/raft.mdb'), { force: true });

      const startedAtMs = performance.now();
      node = await start(backEnd, last + 1);
      const next = await nextToken(node);
      expect(performance.now() - startedAtMs).toBeGreaterThan(maxLeaseTtlMs);
      expect(next).toBeGreaterThan(token);
      await eventually(async () => expect((await node.quorum.roster()).epoch).toBeGreaterThan(epoch));
      token = next;
    }
  });

  test.for(['emptied', 'restored from a backup'])('when etcd is %s', async (fate, { sandbox }) => {
    const { endpoints, members } = await etcdIn(sandbox).start({ size: 1 });
    const [member] = members;
    const backup = join(sandbox.dir, 'backup');
    const whileDown = async (change: () => void) => {
      await member.end('SIGKILL');
      change();
      await member.start();
    };
    const start = (generation: number) =>
      sandbox.node({
        id: 'a',
        dataDir: join(sandbox.dir, 'a'),
        quorum: { etcd: endpoints, generation, maxLeaseTtlMs },
      });
    const node = await start(0);
    let token = await nextToken(node);
    await whileDown(() => cpSync(member.dataDir, backup, { recursive: true }));
    for (let grants = 0; grants < 10; grants++) token = await nextToken(node);

    await whileDown(() => {
      rmSync(member.dataDir, { recursive: true });
      if (fate !== 'emptied') cpSync(backup, member.dataDir, { recursive: true });
    });
    await expect(node.acquireLease('job')).rejects.toMatchObject(refusal('TOKENS_WOULD_FALL', 1));
    await hasProblem(node, 'could be lower');
    await node.stop();

    const again = await start(0);
    await expect(again.acquireLease('job')).rejects.toMatchObject(refusal('TOKENS_WOULD_FALL', 1));
    await again.stop();
    expect(await nextToken(await start(1))).toBeGreaterThan(token);
  });
});

test('a cluster that mixes the two back ends grants and renews nothing on etcd', async ({ sandbox }) => {
  const { endpoints } = await etcdIn(sandbox).start({ size: 1 });
  const quorum = { etcd: endpoints };
  const node = await sandbox.node({ id: 'a', quorum });
  // This one never gossips with the voter, as a distant member of a large cluster does not.
  const distant = await sandbox.node({ id: 'distant', quorum });
  const leases = await Promise.all([node.acquireLease('near'), distant.acquireLease('far')]);

  await sandbox.daemon({ id: 'voter', quorum: { voters: ['voter'] }, seeds: [node.addr] }).start();
  for (const member of [node, distant]) {
    await hasProblem(member, '"voter" uses embedded voters');
    await expect(member.acquireLease('job', { signal: AbortSignal.timeout(1000) })).rejects.toMatchObject({
      name: 'TimeoutError',
    });
  }
  for (const { signal } of leases) await eventually(() => expect(signal.reason).toMatchObject({ code: 'LEASE_LOST' }));
});
