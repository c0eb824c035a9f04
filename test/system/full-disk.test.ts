import { execFileSync } from 'node:child_process';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { hasProblem, hasStatus, LONG, nextToken } from '../support/quorum.js';
import { test } from '../support/sandbox.js';

test('a voter calls a full disk full, and heals when there is room', async ({ sandbox }) => {
  const n1 = sandbox.daemon({ id: 'n1', quorum: { voters: ['n1'] } });
  const filler = join(n1.dataDir, 'filler');
  mkdirSync(n1.dataDir);
  execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=2m', 'tmpfs', n1.dataDir]);
  try {
    const before = await nextToken(await n1.start());
    const member = await sandbox.node({ id: 'member', quorum: n1.settings.quorum, seeds: [n1.addr] });
    expect(() => writeFileSync(filler, Buffer.alloc(3e6))).toThrow(/ENOSPC/);
    const leases = Array.from({ length: 500 }, (_, n) => member.acquireLease(String(n).padEnd(120, '.'), LONG));
    await hasProblem(n1, 'The disk is full');

    rmSync(filler);
    expect(Math.min(...(await Promise.all(leases)).map(({ token }) => token))).toBeGreaterThan(before);
    await hasStatus(n1, { problems: [] });
  } finally {
    execFileSync('umount', ['--lazy', n1.dataDir]);
  }
});
