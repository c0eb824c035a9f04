import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { eventually } from '../support/eventually.js';
import { hasProblem, hasStatus, nextToken } from '../support/quorum.js';
import { test } from '../support/sandbox.js';
import { etcdIn, postgresIn } from './store-fixtures.js';

const maxLeaseTtlMs = 5000;
const refusal = (code: string, generation: number) => ({
  code,
  message: expect.stringContaining(`"quorum.generation" to ${generation}`),
});

describe.concurrent('tokens never fall', () => {
  test('from voters to etcd, to PostgreSQL, and to voters again', async ({ sandbox }) => {
    const { endpoints } = await etcdIn(sandbox).start({ size: 1 });
    const { url } = await postgresIn(sandbox).start();
    const [onVoters, onEtcd] = [{ voters: ['a'] }, { etcd: endpoints }];
    const start = (backEnd: object, generation: number) =>
      sandbox.node({ id: 'a', dataDir: join(sandbox.dir, 'a'), quorum: { ...backEnd, generation, maxLeaseTtlMs } });
    let node = await start(onVoters, 0);
    let token = await nextToken(node);

    for (const [last, backEnd] of [onEtcd, { postgres: url }, onVoters].entries()) {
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
});

test('a cluster that mixes the two back ends grants and renews nothing on etcd', async ({ sandbox }) => {
  const { endpoints } = await etcdIn(sandbox).start({ size: 1 });
  const quorum = { etcd: endpoints };
  const node = await sandbox.node({ id: 'a', quorum });
  await hasStatus(node, { role: 'leader' });
  const distant = await sandbox.node({ id: 'distant', quorum });
  const leases = await Promise.all([node.acquireLease('near'), distant.acquireLease('far')]);

  const voter = await sandbox.node({ id: 'voter', dataDir: join(sandbox.dir, 'voter'), quorum: { voters: ['voter'] } });
  await nextToken(voter);
  await voter.join([node.addr]);
  await hasProblem(voter, 'follows another quorum');
  await hasProblem(node, '"voter" follows another quorum');
  for (const member of [node, distant]) {
    await expect(member.acquireLease('job', { signal: AbortSignal.timeout(1000) })).rejects.toMatchObject({
      name: 'TimeoutError',
    });
  }
  for (const { signal } of leases) await eventually(() => expect(signal.reason).toMatchObject({ code: 'LEASE_LOST' }));
});
