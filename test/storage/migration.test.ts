import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { readRecords } from '../../dist/actors/quorum/raft/read-records.js';
import { RaftStore } from '../../dist/actors/quorum/raft/store.js';
import { restart, THREE_VOTERS } from '../quorum/voters.js';
import { hasRoster, leasesOf, nextToken } from '../support/quorum.js';
import { test } from '../support/sandbox.js';
import { unpackFormat1 } from './format-1.js';

const LEASES = [
  { name: 'in the log', holder: 'n2', token: 2026, ttlMs: 60_000 },
  { name: 'in the snapshot', holder: 'n1', token: 4, ttlMs: 60_000 },
];

const jsonOf = (dir: string, name: string) => JSON.parse(readFileSync(join(dir, name), 'utf8'));
const formatsOf = (dir: string) => [
  jsonOf(dir, 'state.json').formatVersion,
  jsonOf(dir, 'tokens.json').formatVersion,
  new Map(readRecords(join(dir, 'raft.mdb'))).get('format'),
];

function contentOf(dir: string) {
  const files = ['state.json', 'tokens.json'].map((name) => {
    const { formatVersion: _, checksum: __, maxLeaseTtlMs: ___, ...content } = jsonOf(dir, name);
    return content;
  });
  return [...files, new RaftStore(dir).load()];
}

/** What a node does with its files when it starts, killed before the file operation with this number. */
const migration = (dir: string, fatal: number) => `
  import fs from 'node:fs';
  import { syncBuiltinESMExports } from 'node:module';
  import { RaftStore } from './dist/actors/quorum/raft/store.js';
  import { encode } from './dist/actors/quorum/raft/store-format.js';
  import { StateFile } from './dist/storage/state-file.js';
  import { TokenGuard } from './dist/storage/token-guard.js';
  let calls = 0;
  for (const name of ['writeFile', 'rename', 'open', 'writeFileSync', 'renameSync', 'fsyncSync', 'writeSync']) {
    const owner = name.endsWith('Sync') ? fs : fs.promises;
    const real = owner[name];
    owner[name] = (...args) => (++calls === ${fatal} && process.kill(process.pid, 'SIGKILL'), real(...args));
  }
  syncBuiltinESMExports();
  const dir = ${JSON.stringify(dir)};
  const state = new StateFile(dir, { cluster: 'format-1', id: 'n1' });
  await state.save(await state.load());
  await new TokenGuard(dir).load({ backEnd: 'raft', generation: 0, maxLeaseTtlMs: 60000 });
  const store = new RaftStore(dir);
  const stored = store.load();
  store.write(encode({ ...stored, firstIndex: stored.snapshot.index + 1 }));
`;

describe.concurrent('data directories of format 1', () => {
  test('open whole, and are of format 2 from then on', async ({ sandbox }) => {
    const voters = THREE_VOTERS.voters.map((id) => sandbox.daemon({ id, cluster: 'format-1', quorum: THREE_VOTERS }));
    for (const { id, dataDir } of voters) expect(formatsOf(unpackFormat1(id, dataDir))).toEqual([1, 1, 1]);
    const [n1] = voters;
    for (const [index, voter] of voters.entries()) await restart(voter, voters.slice(0, index));

    expect(await leasesOf(n1)).toEqual(LEASES);
    await hasRoster(n1, ['mé', 'n1', 'n2', 'n3']);
    await n1.sees('mé', { status: 'DEAD', cordonReason: 'new disks' });
    expect(await nextToken(n1)).toBeGreaterThan(LEASES[0].token);
    await Promise.all(voters.map(({ process }) => process.end()));
    for (const { dataDir } of voters) expect(formatsOf(dataDir)).toEqual([2, 2, 2]);
  });

  test('lose nothing when the migration is killed at any step', async ({ sandbox }) => {
    const original = contentOf(unpackFormat1('n1', join(sandbox.dir, 'original')));
    const seen = new Set();
    for (let fatal = 1, code: unknown; code !== 0; fatal++) {
      const dir = unpackFormat1('n1', join(sandbox.dir, String(fatal)));
      ({ code } = await sandbox.script(migration(dir, fatal)).exited);
      expect([0, 'SIGKILL']).toContain(code);
      expect(contentOf(dir), `killed at step ${fatal}`).toEqual(original);
      seen.add(formatsOf(dir).join(''));
    }
    expect([...seen]).toEqual(['111', '211', '221', '222']);
  });
});
