import { describe, expect } from 'vitest';
import { expectFailure } from '../support/program.js';
import { hasStatus } from '../support/quorum.js';
import { test } from '../support/sandbox.js';

test.for([
  [{}, 'voters'],
  [{ voters: [] }, 'quorum.voters'],
  [{ voters: { n1: true } }, 'quorum.voters'],
  [{ voters: ['n1', 'n1'] }, 'twice'],
  [{ voters: [...'0123456789'] }, 'quorum.voters'],
  [{ voters: ['a'] }, 'dataDir'],
  [{ voters: ['n1'], electionTimeoutMs: 499 }, 'Raise it to 500'],
  [{ voters: ['n1'], heartbeatMs: 0 }, 'quorum.heartbeatMs'],
  [{ voters: ['n1'], maxClockDrift: 1 }, 'quorum.maxClockDrift'],
  [{ voters: ['n1'], maxLeaseTtlMs: -1 }, 'quorum.maxLeaseTtlMs'],
  [{ voters: ['n1'], evictAfter: 5000 }, 'evictAfterMs'],
])('the quorum setting %j is refused', async ([quorum, says], { sandbox }) => {
  await expect(sandbox.node({ id: 'a', quorum })).rejects.toMatchObject({
    code: 'CONFIG_INVALID',
    message: expect.stringContaining(says),
  });
});

describe.concurrent('a node without a quorum', () => {
  test('answers QUORUM_OFF to every call and command that needs one', async ({ sandbox }) => {
    const [node, daemon] = await Promise.all([sandbox.node({ id: 'a' }), sandbox.daemon({ id: 'n1' }).start()]);
    await expect(node.acquireLease('job')).rejects.toMatchObject({ code: 'QUORUM_OFF' });
    const commands = [
      'quorum status',
      'quorum transfer',
      'quorum add a',
      'quorum remove a',
      'quorum recover',
      'roster ls',
      'roster evict a',
      'lease ls',
      'lease run job -- true',
    ];
    for (const command of commands) expectFailure(await daemon.cli(...command.split(' ')), 1, 'QUORUM_OFF', 'voters');
  });

  test('loads neither lmdb nor Raft, on any thread', async ({ sandbox }) => {
    const parts = ['node_modules/lmdb/', 'protocol/raft/raft.js', 'actors/quorum/raft/'];
    const [plain, voter] = [sandbox.daemon({ id: 'plain' }), sandbox.daemon({ id: 'n1', quorum: { voters: ['n1'] } })];
    expect(
      await Promise.all([
        plain.loadedAmong(parts),
        voter.loadedAmong(parts, () => hasStatus(voter, { role: 'leader' })),
      ]),
    ).toEqual([[], parts]);
  });
});
