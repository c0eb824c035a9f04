import { execFileSync } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { acquireThrough, hasStatus } from '../support/quorum.js';
import { test } from '../support/sandbox.js';

test('a voter whose disk stalls goes on renewing leases and answering', async ({ sandbox }) => {
  const n1 = sandbox.daemon({ id: 'n1', quorum: { voters: ['n1'] } });
  const image = join(sandbox.dir, 'disk.img');
  mkdirSync(n1.dataDir);
  execFileSync('mkfs.ext4', ['-q', image, '16M']);
  execFileSync('mount', ['-o', 'loop', image, n1.dataDir]);
  try {
    const held = await acquireThrough(await n1.start(), 'held');
    execFileSync('fsfreeze', ['--freeze', n1.dataDir]);
    try {
      // For longer than the ttl.
      const stuck = acquireThrough(n1, 'stuck', { signal: AbortSignal.timeout(7000) });
      await expect(stuck).rejects.toMatchObject({ name: 'TimeoutError' });
      expect(held.isValid()).toBe(true);
      await hasStatus(n1, { role: 'leader' });
    } finally {
      execFileSync('fsfreeze', ['--unfreeze', n1.dataDir]);
    }
    expect((await acquireThrough(n1, 'next')).token).toBeGreaterThan(held.token);
  } finally {
    execFileSync('umount', ['--lazy', n1.dataDir]);
  }
});
