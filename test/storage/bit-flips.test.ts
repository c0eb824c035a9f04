import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { RaftStore } from '../../dist/actors/quorum/raft/store.js';
import { encode } from '../../dist/actors/quorum/raft/store-format.js';
import { sample } from '../../dist/protocol/core/random.js';
import { NO_SNAPSHOT } from '../../dist/protocol/raft/stored.js';
import { seededRandom } from '../../dist/sim/seeded.js';
import { StateFile } from '../../dist/storage/state-file.js';
import { TokenGuard } from '../../dist/storage/token-guard.js';
import { test } from '../support/sandbox.js';

/** Where LMDB keeps the root page and the transaction number, in each of its two headers. */
const [ROOT_AT, TRANSACTION_AT] = [136, 152];
const QUORUM = { backEnd: 'raft', generation: 0, maxLeaseTtlMs: 60_000 };

const bitsOf = (offsets: Iterable<number>) =>
  [...offsets].flatMap((at) => [0, 1, 2, 3, 4, 5, 6, 7].map((bit) => 8 * at + bit));

/** Each flip must change nothing or be called damage. Returns how many were. */
async function sweep(path: string, read: () => unknown, choose = (bytes: Buffer) => bitsOf(bytes.keys())) {
  const [sound, expected] = [readFileSync(path), await read()];
  let damaged = 0;
  for (const bit of choose(sound)) {
    const flipped = Buffer.from(sound);
    flipped[bit >> 3] ^= 1 << (bit & 7);
    writeFileSync(path, flipped);
    const outcome = await (async () => read())().catch(({ code, message }) =>
      code === 'STATE_DAMAGED' ? code : message,
    );
    if (outcome === 'STATE_DAMAGED') damaged++;
    else expect(outcome, `bit ${bit} of ${path}`).toEqual(expected);
  }
  writeFileSync(path, sound);
  return damaged;
}

async function writtenStore(dir: string) {
  const store = new RaftStore(dir);
  const hard = { generation: 0, group: 2, store: 3, term: 4, votedFor: 'n1', promiseMs: 1000, isSuperseded: false };
  for (let index = 1; index <= 60; index++) {
    const change = {
      type: 'grant',
      name: `job ${index}`,
      holder: 'n2',
      boot: 5,
      claim: 'c',
      ttlMs: 5000,
      token: index,
    };
    const snapshot = index === 1 ? NO_SNAPSHOT : undefined;
    store.write(
      encode({ hard: { ...hard, commit: index - 1 }, snapshot, firstIndex: index, entries: [{ term: 4, change }] }),
    );
  }
  await store.close();
  return () => new RaftStore(dir).load();
}

describe('one flipped bit is harmless, or is called damage', () => {
  test('anywhere in state.json', async ({ sandbox: { dir } }) => {
    const file = new StateFile(dir, { cluster: 'forge', id: 'n1' });
    const peers = [{ id: 'n2', addr: '10.0.0.2:7946' }];
    const cordons = [{ id: 'n2', version: 10, cordoned: true, reason: 'né\u0001' }];
    await file.save({ incarnation: 3, cordons, peers, cordonedPeers: peers });
    expect(await sweep(join(dir, 'state.json'), () => file.load())).toBeGreaterThan(3000);
  });

  test('anywhere in tokens.json', async ({ sandbox: { dir } }) => {
    const first = new TokenGuard(dir);
    await first.load(QUORUM);
    first.observe({ origin: 'raft 1234', generation: 3 });
    const read = async () => {
      const guard = new TokenGuard(dir);
      await guard.load(QUORUM);
      guard.observe({ origin: 'raft 9', generation: 0 });
      return guard.problem;
    };
    expect(await read()).toContain('raft 1234, generation 3');
    expect(await sweep(join(dir, 'tokens.json'), read)).toBeGreaterThan(800);
  });

  test('in what tells LMDB which write is the last', async ({ sandbox: { dir } }) => {
    const read = await writtenStore(dir);
    const choose = (bytes: Buffer) => {
      const pageBytes = bytes.readUInt32LE(48);
      return bitsOf([ROOT_AT, TRANSACTION_AT, pageBytes + ROOT_AT, pageBytes + TRANSACTION_AT]);
    };
    expect(await sweep(join(dir, 'raft.mdb'), read, choose)).toBeGreaterThan(12);
  });

  test.for([
    ['raft.mdb', 60, 10],
    ['raft.mark', 10, 0],
    ['raft.mdb-lock', 10, 0],
  ])('in a seeded sample of %s', async ([name, flips, leastDamaged], { sandbox: { dir } }) => {
    const read = await writtenStore(dir);
    const choose = (bytes: Buffer) =>
      sample(seededRandom(1), bitsOf([...bytes.keys()].filter((at) => bytes[at])), flips);
    expect(await sweep(join(dir, name), read, choose)).toBeGreaterThanOrEqual(leastDamaged);
  });
});
