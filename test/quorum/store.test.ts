import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { open } from 'lmdb';
import { describe, expect } from 'vitest';
import { RaftStore } from '../../dist/actors/quorum/raft/store.js';
import { encode } from '../../dist/actors/quorum/raft/store-format.js';
import { NO_SNAPSHOT } from '../../dist/protocol/raft/stored.js';
import { expectFailure } from '../support/program.js';
import { hasProblem, hasStatus, LONG, leasesOf, nextToken } from '../support/quorum.js';
import { test } from '../support/sandbox.js';
import { memberOf } from './voters.js';

const hard = {
  generation: 1,
  group: 2,
  store: 3,
  term: 4,
  votedFor: 'né',
  promiseMs: 1000,
  isSuperseded: false,
  commit: 0,
};
const entries = (term: number, count: number) =>
  Array.from({ length: count }, (_, index) => ({
    term,
    change: {
      type: 'release',
      name: `lease ${index}`,
      token: Number.MAX_SAFE_INTEGER - index,
      reason: 'expired',
      atMs: index,
    },
  }));
const snapshotAt = (index: number) => ({
  index,
  term: 1,
  changes: [{ type: 'embargo', isOn: true, waitMs: 9, maxTtlMs: 9 }],
});

/** One run of a voter: returns what it found on disk, after making these writes. */
async function session(dir: string, ...writes: object[]) {
  const store = new RaftStore(dir);
  try {
    const found = store.load();
    for (const [index, write] of writes.entries())
      store.write(encode({ hard, ...(index === 0 && { snapshot: NO_SNAPSHOT }), ...write }));
    return found;
  } finally {
    await store.close();
  }
}

describe('the store', () => {
  test('makes no file before its first write, and then gives back what was written', async ({ sandbox: { dir } }) => {
    expect(await session(dir)).toBeUndefined();
    expect(readdirSync(dir)).toEqual([]);
    await session(dir, { firstIndex: 1, entries: entries(1, 300) }, { firstIndex: 301, entries: entries(2, 1) });
    expect(await session(dir)).toEqual({
      hard,
      snapshot: NO_SNAPSHOT,
      entries: [...entries(1, 300), ...entries(2, 1)],
    });
  });

  test.for([
    ['a tail that is replaced', { firstIndex: 3, entries: entries(2, 1) }, [...entries(1, 2), ...entries(2, 1)]],
    ['all, for a later snapshot', { snapshot: snapshotAt(50), firstIndex: 51, entries: entries(2, 2) }, entries(2, 2)],
    ['all, for another history', { snapshot: snapshotAt(1), firstIndex: 2, entries: [] }, []],
  ])('drops %s', async ([, write, left], { sandbox: { dir } }) => {
    await session(dir, { firstIndex: 1, entries: entries(1, 10) }, write);
    expect(await session(dir)).toEqual({ hard, snapshot: write.snapshot ?? NO_SNAPSHOT, entries: left });
  });

  test('starts afresh after a crash in the middle of its making', async ({ sandbox }) => {
    sandbox.write('raft.mdb.new', randomBytes(100));
    expect(await session(sandbox.dir, { firstIndex: 1, entries: [] })).toBeUndefined();
    expect(await session(sandbox.dir)).toMatchObject({ hard });
  });

  test('is refused if a record has the wrong shape, whatever its checksum', async ({ sandbox: { dir } }) => {
    await session(dir, { firstIndex: 1, entries: [{ term: 1, change: { type: 'grant', name: 'job' } }] });
    await expect(session(dir)).rejects.toMatchObject({
      code: 'STATE_DAMAGED',
      message: expect.stringContaining('wrong shape'),
    });
  });

  test('knows when it has been replaced by an older copy', async ({ sandbox: { dir } }) => {
    const path = join(dir, 'raft.mdb');
    await session(dir, { firstIndex: 1, entries: entries(1, 3) });
    const copy = readFileSync(path);
    await session(dir, { firstIndex: 1, entries: entries(1, 4) });
    expect(await session(dir)).not.toHaveProperty('isRolledBack');
    writeFileSync(path, copy);
    expect(await session(dir)).toMatchObject({ entries: entries(1, 3), isRolledBack: true });
  });

  test('is private to its user', async ({ sandbox: { dir } }) => {
    await session(dir, { firstIndex: 1, entries: [] });
    const modes = readdirSync(dir).map((name) => [name, statSync(join(dir, name)).mode & 0o777]);
    expect(Object.fromEntries(modes)).toEqual({ 'raft.mark': 0o600, 'raft.mdb': 0o600, 'raft.mdb-lock': 0o600 });
  });

  test.for([
    ['a later format', (db) => db.put('format', 3), 'format 3'],
    ['no format', (db) => db.remove('format'), 'no format'],
    ['no first write', (db) => db.remove(1), 'no beginning'],
    ['a gap in its writes', (db) => db.remove(2), 'gap'],
    ['no last write', (db) => db.remove(3), 'last write'],
    ['a write in the place of another', (db) => db.put(2, db.get(1)), 'checksum'],
    ['another vote', (db) => db.put(3, db.get(3).replace('né', 'n2')), 'checksum'],
  ])('is refused with %s', async ([, edit, says], { sandbox: { dir } }) => {
    await session(dir, ...[1, 2, 3].map((firstIndex) => ({ firstIndex, entries: entries(1, 1) })));
    const db = open({ path: join(dir, 'raft.mdb'), overlappingSync: false });
    await edit(db);
    await db.close();
    await expect(session(dir)).rejects.toMatchObject({ code: 'STATE_DAMAGED', message: expect.stringContaining(says) });
  });
});

const limitFileSize = ({ process }, bytes: string) =>
  execFileSync('prlimit', [`--pid=${process.child.pid}`, `--fsize=${bytes}:`]);

describe.concurrent('a voter', () => {
  test('does not start if LMDB cannot be loaded, and names it', async ({ sandbox }) => {
    const n1 = sandbox.daemon({ id: 'n1', quorum: { voters: ['n1'] } });
    expectFailure(await n1.launch({ nodeFlags: ['--no-addons'] }).exited, 2, 'CONFIG_INVALID', 'lmdb');
  });

  test('whose writes fail names the cause, and heals by itself once they work', async ({ sandbox }) => {
    const n1 = await sandbox.daemon({ id: 'n1', quorum: { voters: ['n1'] } }).start();
    const before = await nextToken(n1);
    limitFileSize(n1, '1024');
    const next = nextToken(n1);
    await hasProblem(n1, 'ulimit -f');
    limitFileSize(n1, 'unlimited');
    expect(await next).toBeGreaterThan(before);
    await hasStatus(n1, { problems: [] });
  });

  test.for([
    ['garbage', (bytes) => randomBytes(bytes.length)],
    ['empty', () => Buffer.alloc(0)],
    ['cut short between pages', (bytes) => bytes.subarray(0, 32_768)],
    ['cut short inside a page', (bytes) => bytes.subarray(0, 32_768 + 100)],
    ['wiped after its first pages', (bytes) => bytes.fill(0xff, 32_768)],
  ])('does not start on a store that is %s, and leaves it as it is', async ([, damage], { sandbox }) => {
    const n1 = sandbox.daemon({ id: 'n1', quorum: { voters: ['n1'] } });
    const path = join(n1.dataDir, 'raft.mdb');
    mkdirSync(n1.dataDir, { mode: 0o700 });
    await session(n1.dataDir, { firstIndex: 1, entries: entries(1, 2000) });
    const damaged = damage(readFileSync(path));
    writeFileSync(path, damaged);

    expectFailure(await n1.launch().exited, 1, 'STATE_DAMAGED', path);
    expect(readFileSync(path).equals(damaged)).toBe(true);
  });

  test('that cannot write grants nothing, goes on gossiping, and loses nothing', async ({ sandbox }) => {
    const n1 = await sandbox.daemon({ id: 'n1', quorum: { voters: ['n1'] } }).start({ ulimit: '-f 128' });
    const member = await memberOf([n1]);
    const full = new AbortController();
    const granted = [];
    const filling = (async () => {
      while (granted.length < 5000) {
        const name = String(granted.length).padStart(100, '0');
        const { token } = await member.acquireLease(name, { ...LONG, signal: full.signal });
        granted.push({ name, token });
      }
    })().catch((reason) => reason);
    expect((await n1.logged({ code: 'STORAGE_FAILED' })).message).toContain('raft.mdb');
    // A store that is written afresh is smaller, and would fit again.
    limitFileSize(n1, '1024');
    await member.setTags({ after: 'the fault' });
    await n1.sees('member', { status: 'ALIVE', tags: { after: 'the fault' } });
    full.abort('full');
    expect(await filling).toBe('full');
    await expect(member.leave()).rejects.toMatchObject({ code: 'OUTCOME_UNKNOWN' });

    await n1.process.end('SIGKILL');
    await n1.configure({ seeds: [member.addr] }).start();
    await hasStatus(n1, { role: 'leader' });
    expect((await leasesOf(n1)).slice(0, granted.length)).toMatchObject(granted);
    expect(await nextToken(n1)).toBeGreaterThan(granted.at(-1).token);
  });
});
